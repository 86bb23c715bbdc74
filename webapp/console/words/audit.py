"""The audit log in plain words."""

from flask_babel import gettext, lazy_gettext

from webapp.access.audit import Entry
from webapp.console.formats import count
from webapp.console.words import bulk, events, rules
from webapp.console.words.terms import ROLES
from webapp.webhooks.endpoints import label

# A placeholder is one of the entry's details.
SENTENCES = {
    "user.added": lazy_gettext("Added %(name)s as %(role)s."),
    "user.password_set": lazy_gettext("Set a new password for %(name)s."),
    "user.role_set": lazy_gettext("Changed the role of %(name)s from %(previous)s to %(role)s."),
    "user.removed": lazy_gettext("Removed %(name)s."),
    "sign_in.succeeded": lazy_gettext("Signed in from %(address)s: %(method)s."),
    "sign_in.failed": lazy_gettext("A sign-in as %(name)s from %(address)s failed: %(cause)s."),
    "sign_in.unlisted": lazy_gettext(
        "Too many sign-ins are failing to list them all this hour. The first left out came from %(address)s."
    ),
    "two_step.turned_on": lazy_gettext("Turned on two-step sign-in."),
    "two_step.turned_off": lazy_gettext("Turned off two-step sign-in for %(name)s."),
    "two_step.codes_renewed": lazy_gettext("Made new recovery codes."),
    "two_step.required": lazy_gettext("Made two-step sign-in required."),
    "two_step.optional": lazy_gettext("Made two-step sign-in optional."),
    "key.added": lazy_gettext("Added the API key “%(name)s” (…%(hint)s) as %(role)s."),
    "key.revoked": lazy_gettext("Revoked the API key “%(name)s” (…%(hint)s)."),
    "bulk.started": lazy_gettext("Started job %(job)s: %(verb)s. Orders: %(orders)s."),
    "bulk.cancelled": lazy_gettext("Cancelled job %(job)s: %(verb)s. Orders left untouched: %(orders)s."),
    "provider.test_close": lazy_gettext("Began a test close of %(reference)s at %(account)s."),
    "provider.test_refund": lazy_gettext("Began a test refund of all of %(reference)s at %(account)s."),
    "statement.uploaded": lazy_gettext("Uploaded the statement of %(account)s for %(day)s."),
    "statement.dismissed": lazy_gettext(
        "Dismissed a difference from the statement of %(account)s for %(day)s."
    ),
    "webhook.added": lazy_gettext("Added the webhook endpoint %(origin)s."),
    "webhook.edited": lazy_gettext("Edited the webhook endpoint %(origin)s, which was %(was)s: %(changed)s."),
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
METHODS = {
    "password": lazy_gettext("password"),
    "code": lazy_gettext("password and code"),
    "recovery_code": lazy_gettext("password and recovery code"),
    "single_sign_on": lazy_gettext("single sign-on"),
}
CAUSES = {
    "wrong_password": lazy_gettext("wrong name or password"),
    "throttled": lazy_gettext("too many wrong passwords"),
    "wrong_code": lazy_gettext("wrong code"),
    "too_many_codes": lazy_gettext("too many wrong codes"),
    "sso_failed": lazy_gettext("single sign-on did not complete"),
    "no_role": lazy_gettext("no role at the provider"),
    "name_is_anothers": lazy_gettext("another account has that name"),
}
ENDPOINT_FIELDS = {"url": "URL", "event_types": lazy_gettext("Event types"), "name": lazy_gettext("Name")}


def sentence(entry: Entry) -> str:
    """An action with no wording here is shown as it is stored."""
    if entry.event:
        return events.sentence(entry.event)
    facts = dict(entry.details)
    if entry.action == "rule.set":
        return rules.now_set(facts["rule"], facts["value"])
    if entry.action not in SENTENCES:
        return " ".join([entry.action, *(f"{name}={value}" for name, value in facts.items())])
    for name in facts.keys() & {"role", "previous"}:
        facts[name] = ROLES[facts[name]]
    if "origin" in facts:
        facts["origin"] = label(facts["endpoint"], facts.get("name"), facts["origin"])
    if entry.action == "webhook.edited":
        facts["changed"] = ", ".join(str(ENDPOINT_FIELDS[name]) for name in facts["changed"])
    if entry.action == "sign_in.succeeded":
        facts["method"] = METHODS[facts["method"]]
    if entry.action == "sign_in.failed":
        facts["name"] = facts["name"] or gettext("someone unknown")
        facts["cause"] = CAUSES.get(facts["cause"], facts["cause"])
    if "verb" in facts:
        facts |= {"verb": bulk.ACTIONS[facts["verb"]].title, "orders": count(facts["orders"])}
    said = str(SENTENCES[entry.action]) % facts
    return f"{said} “{facts['reason']}”" if facts.get("reason") else said
