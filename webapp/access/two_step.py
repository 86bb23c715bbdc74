"""The second step of signing in: a code from an authenticator app (TOTP), or a recovery code."""

import re
import secrets
import unicodedata
from hmac import compare_digest
from typing import Any

from pyotp import TOTP
from sqlalchemy import delete, insert, select, update

from webapp.access import audit, sessions, users
from webapp.access.keys import digest
from webapp.access.sign_ins import Method
from webapp.clock import DAY, MINUTE, SECOND, Duration
from webapp.orders.model import Actor
from webapp.refusals import Refusal
from webapp.store.database import Database, Transaction
from webapp.store.tables.access import sign_in_rules
from webapp.store.tables.access import users as table
from webapp.store.tables.sessions import sessions as session_table

STEP = 30 * SECOND
FREE_GUESSES = 5
RECOVERY_CODES = 10
SECRET = re.compile(r"[A-Z2-7]{32}")
_REQUIRED = "two_step"
_EASY_TO_READ = "abcdefghjkmnpqrstuvwxyz23456789"


def turn_on(tx: Transaction, name: str, secret: str, typed: str, kept_session: str = "") -> list[str]:
    """Return the recovery codes. The typed code proves that the app has the secret."""
    member = users.with_a_password(tx, name)
    if (step := _step_of(tx, secret, _plain(typed))) is None:
        raise _wrong_code()
    first_time = update(table).where(table.c.id == member.id, table.c.totp_secret.is_(None))
    if not tx.execute(first_time.values(totp_secret=secret, totp_step=step, wrong_codes=None)).rowcount:
        raise Refusal("two_step_is_on", "Two-step sign-in is on already.")
    sessions.end_all(tx, member.id, but=kept_session)
    audit.record(tx, Actor(f"user:{member.name}"), "two_step.turned_on")
    return _new_recovery_codes(tx, member.id)


def turn_off(tx: Transaction, actor: Actor, name: str, kept_session: str = "") -> None:
    """Where two steps are required, the person sets them up again at their next sign-in."""
    member = users.with_a_password(tx, name)
    if not member.two_step:
        raise Refusal("two_step_is_off", f"{member.name} does not use two-step sign-in.", name=member.name)
    _set(tx, member.id, totp_secret=None, totp_step=None, recovery_digests=None, wrong_codes=None)
    sessions.end_all(tx, member.id, but="" if is_required(tx) else kept_session)
    audit.record(tx, actor, "two_step.turned_off", name=member.name)


def renew_recovery_codes(tx: Transaction, actor: Actor, user_id: int) -> list[str]:
    audit.record(tx, actor, "two_step.codes_renewed")
    return _new_recovery_codes(tx, user_id)


def recovery_codes_left(tx: Transaction, user_id: int) -> int:
    return len(tx.execute(select(table.c.recovery_digests).where(table.c.id == user_id)).scalar() or ())


def check(database: Database, user_id: int, typed: str) -> Method:
    """Uses the code up. A wrong guess is committed before it is refused."""
    if method := database.write(lambda tx: _use(tx, user_id, _plain(typed))):
        return method
    raise _wrong_code()


def _use(tx: Transaction, user_id: int, code: str) -> Method | None:
    row = tx.execute(select(table).where(table.c.id == user_id).with_for_update()).first()
    if row is None or row.totp_secret is None:
        return None
    # Too long to guess, so they work during a wait, and a guesser cannot keep the owner out.
    if digest(code) in row.recovery_digests:
        left = [each for each in row.recovery_digests if each != digest(code)]
        _set(tx, user_id, recovery_digests=left, wrong_codes=None)
        return "recovery_code"
    if row.wrong_codes and 0 <= (waited := tx.now - row.wrong_code_at) < (wait := _wait(row.wrong_codes)):
        minutes = -((waited - wait) // MINUTE)
        raise Refusal("too_many_codes", f"Too many wrong codes. Wait {minutes} min.", minutes=minutes)
    step = _step_of(tx, row.totp_secret, code)
    if step is None or step <= row.totp_step:
        _set(tx, user_id, wrong_codes=(row.wrong_codes or 0) + 1, wrong_code_at=tx.now)
        return None
    _set(tx, user_id, totp_step=step, wrong_codes=None)
    return "code"


def _wait(wrong_codes: int) -> Duration:
    return min(MINUTE << (wrong_codes - FREE_GUESSES), DAY) if wrong_codes >= FREE_GUESSES else 0


def _step_of(tx: Transaction, secret: str, code: str) -> int | None:
    """A step either way allows for slow typing, and for a phone's clock."""
    totp, now = TOTP(secret), tx.now // STEP
    near = (now + 1, now, now - 1)
    return next((step for step in near if compare_digest(totp.generate_otp(step), code)), None)


def _plain(typed: str) -> str:
    return re.sub(r"[^a-z0-9]", "", unicodedata.normalize("NFKC", typed).lower())


def _new_recovery_codes(tx: Transaction, user_id: int) -> list[str]:
    codes = [
        "-".join("".join(secrets.choice(_EASY_TO_READ) for _ in range(4)) for _ in range(4))
        for _ in range(RECOVERY_CODES)
    ]
    _set(tx, user_id, recovery_digests=[digest(_plain(code)) for code in codes])
    return codes


def _set(tx: Transaction, user_id: int, **values: Any) -> None:
    tx.execute(update(table).where(table.c.id == user_id).values(values))


def _wrong_code() -> Refusal:
    return Refusal("wrong_code", "The code is wrong, or has been used.")


def is_required(tx: Transaction) -> bool:
    return tx.execute(select(sign_in_rules).where(sign_in_rules.c.name == _REQUIRED)).first() is not None


def set_required(tx: Transaction, actor: Actor, required: bool) -> None:
    """Requiring it signs out everyone who got in by a password alone."""
    if required == is_required(tx):
        return
    if required:
        tx.execute(insert(sign_in_rules).values(name=_REQUIRED))
        one_step = select(table.c.id).where(table.c.totp_secret.is_(None), table.c.sso_identity.is_(None))
        tx.execute(delete(session_table).where(session_table.c.user_id.in_(one_step)))
    else:
        tx.execute(delete(sign_in_rules).where(sign_in_rules.c.name == _REQUIRED))
    audit.record(tx, actor, "two_step.required" if required else "two_step.optional")
