"""Whether a new password is good enough. Stored passwords are never judged again."""

import gevent

from webapp.access.users import hash_password
from webapp.refusals import Refusal

FEWEST_GUESSES = 10**8  # what eight random characters are rated at
LONGEST_RATED = 40  # rating takes a second for 70 awkward characters


def hash_new_password(password: str, name: str) -> str:
    password_hash = hash_password(password)
    if gevent.get_hub().threadpool.apply(_guesses, (password, name)) < FEWEST_GUESSES:
        message = "password: it is too common or too easy to guess. Try a few unrelated words."
        raise Refusal("weak_password", message)
    return password_hash


def _guesses(password: str, name: str) -> int:
    from zxcvbn import zxcvbn  # its word lists take 20 MB, which most processes never need

    return int(zxcvbn(password[:LONGEST_RATED], ["orderwatch", name, *name.split()])["guesses"])
