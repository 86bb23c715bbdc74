"""The audit log in plain words."""

from flask_babel import lazy_gettext

from webapp.access.audit import Entry
from webapp.console.formats import count
from webapp.console.words import bulk, events
from webapp.console.words.terms import ROLES

# A placeholder is one of the entry's details.
SENTENCES = {
    "user.added": lazy_gettext("Added %(name)s as %(role)s."),
    "user.password_set": lazy_gettext("Set a new password for %(name)s."),
    "user.role_set": lazy_gettext("Changed the role of %(name)s from %(previous)s to %(role)s."),
    "user.removed": lazy_gettext("Removed %(name)s."),
    "key.added": lazy_gettext("Added the API key “%(name)s” (…%(hint)s) as %(role)s."),
    "key.revoked": lazy_gettext("Revoked the API key “%(name)s” (…%(hint)s)."),
    "bulk.started": lazy_gettext("Started job %(job)s: %(verb)s. Orders: %(orders)s."),
    "bulk.cancelled": lazy_gettext("Cancelled job %(job)s: %(verb)s. Orders left untouched: %(orders)s."),
    "webhook.added": lazy_gettext("Added the webhook endpoint %(origin)s."),
    "webhook.removed": lazy_gettext("Removed the webhook endpoint %(origin)s."),
    "webhook.enabled": lazy_gettext("Enabled the webhook endpoint %(origin)s."),
    "webhook.asking_started": lazy_gettext("Made %(origin)s the endpoint that is asked before each close."),
    "webhook.asking_stopped": lazy_gettext("Stopped asking %(origin)s before each close."),
    "webhook.secret_rotated": lazy_gettext("Rotated the signing secret of %(origin)s."),
    "webhook.tested": lazy_gettext("Sent a test event to %(origin)s."),
    "webhook.resent": lazy_gettext("Resent event %(event)s to %(origin)s."),
    "webhook.exhausted_resent": lazy_gettext("Resent given-up events to %(origin)s: %(count)s."),
    "export.started": lazy_gettext("Exported %(address)s."),
}


def sentence(entry: Entry) -> str:
    """An action with no wording here is shown as it is stored."""
    if entry.event:
        return events.sentence(entry.event)
    facts = dict(entry.details)
    if entry.action not in SENTENCES:
        return " ".join([entry.action, *(f"{name}={value}" for name, value in facts.items())])
    for name in facts.keys() & {"role", "previous"}:
        facts[name] = ROLES[facts[name]]
    if "verb" in facts:
        facts |= {"verb": bulk.ACTIONS[facts["verb"]].title, "orders": count(facts["orders"])}
    said = str(SENTENCES[entry.action]) % facts
    return f"{said} “{facts['reason']}”" if facts.get("reason") else said
