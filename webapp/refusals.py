"""Why something that was asked for is not done."""

# Each code's HTTP status and meaning. The API answers with the status, and its document gives both.
REFUSALS = {
    "already_paid": (409, "the order is paid or confirmed"),
    "amount_mismatch": (409, "the order holds money that does not match its amount"),
    "attempt_closed": (409, "that attempt is closed at its provider; begin one with a new reference"),
    "bad_cursor": (422, "the cursor did not come from an earlier page"),
    "bad_end": (422, "the end is past, or more than 7 days away"),
    "bad_refunded": (422, "`refunded` is missing, too large or not needed"),
    "bad_reference": (422, "the provider could not have such a reference"),
    "bad_request": (400, "the body is cut short, or its chunks are broken"),
    "case_ended": (409, "the case is no longer open"),
    "database_unavailable": (503, "the database cannot be reached; send the request again"),
    "forbidden": (403, "the key's role may not do this"),
    "has_money": (409, "the order already has money"),
    "invalid": (422, "a field is missing, unknown or wrong; `errors` names it"),
    "kept_open": (409, "the shop answered that the order stays open; `deadline` says until when"),
    "live_attempt": (409, "a payment attempt could still be paid at the old amount"),
    "malformed_json": (400, "the body is not JSON"),
    "no_provider": (409, "no provider holds the money; return it another way and settle the case"),
    "not_closed": (409, "the order is not closed"),
    "not_found": (404, "nothing has that name"),
    "not_later": (422, "the deadline is past, or earlier than the present one"),
    "not_paid": (409, "the order's status is not `paid`"),
    "not_pending": (409, "the order's status is not `pending`"),
    "nothing_to_accept": (409, "the order has no short or surplus money"),
    "nothing_to_refund": (409, "the order has no money that it does not need"),
    "nothing_to_settle": (409, "the order has no open case about money"),
    "nothing_went_back": (409, "the order has no open `money_went_back` case"),
    "open_case": (409, "the order has an open case"),
    "order_exists": (409, "the number was used with other values"),
    "out_of_stock": (409, "too few units are available; `missing` lists them"),
    "provider_unreachable": (502, "a provider gave no usable answer"),
    "reference_taken": (409, "another order has that reference at that provider"),
    "refund_failed": (409, "the provider refused the refund"),
    "shop_unreachable": (409, "the shop gave no usable answer"),
    "shutting_down": (503, "this instance is stopping; send the request again"),
    "stale": (409, "it has changed since the `version` or count that you sent"),
    "too_large": (413, "the body is over its limit"),
    "too_long": (422, "an order lives 90 days at most"),
    "too_many_attempts": (409, "the order has 100 attempts already"),
    "transaction_taken": (409, "the reference is a provider's transaction that another order has"),
    "unauthorized": (401, "the key is missing, unknown or revoked"),
    "unknown_provider": (422, "no provider account has that name"),
    "watching_only": (409, "this installation only watches, so it closes, reopens and refunds nothing"),
    # No API call answers with these.
    "already_asking": (409, "another endpoint is the one that is asked"),
    "already_closed": (409, "the order is closed already"),
    "ambiguous": (409, "several keys have that name"),
    "bad_duration": (409, "the bulk action was given no time"),
    "bad_name": (409, "the name is empty, too long or unprintable"),
    "bad_password": (409, "the password is too short or too long"),
    "bad_url": (409, "the address is not an HTTP one"),
    "case_taken": (409, "someone else has taken the case"),
    "endpoint_name_taken": (409, "another endpoint has that name"),
    "forbidden_address": (409, "webhooks may not go to that address"),
    "last_admin": (409, "no admin would be left"),
    "link_spent": (404, "the set-up link is wrong or used"),
    "list_too_long": (409, "the pasted text is over its limit"),
    "managed_elsewhere": (409, "the single sign-on provider decides that"),
    "name_is_anothers": (409, "the provider's name for this person is another account's here"),
    "name_taken": (409, "another person has that name"),
    "no_money": (409, "the shop's answer names a payment that is worth nothing"),
    "no_orders": (409, "the list names no orders"),
    "no_role": (409, "the provider's claim grants no role"),
    "no_such_job": (404, "there is no such bulk job"),
    "nothing_to_ask": (409, "the order has no attempt to ask about"),
    "open_quote": (409, "a quotation mark in the list is never closed"),
    "processing_error": (409, "Orderwatch failed on this order"),
    "prose": (409, "a line of the list has words that are not order numbers"),
    "search_cut_short": (409, "the search has more matches than it can return"),
    "sso_failed": (409, "the provider's answer is missing or cannot be trusted"),
    "switched_off": (409, "this installation does not allow it"),
    "throttled": (429, "too many wrong passwords were tried"),
    "too_many_codes": (429, "too many wrong codes were tried"),
    "too_many_endpoints": (409, "no more webhook endpoints fit"),
    "too_many_orders": (409, "the list is too long for one bulk action"),
    "two_step_is_off": (409, "the person does not use two-step sign-in"),
    "two_step_is_on": (409, "the person uses two-step sign-in already"),
    "unknown_event_type": (409, "no event has that type"),
    "weak_password": (409, "the password is too easy to guess"),
    "wrong_code": (409, "the code is wrong or used"),
    "wrong_password": (409, "the name or the password is wrong"),
}


class Refusal(Exception):
    """An action that the order's state does not allow. `code` is stable; `facts` let a page word it."""

    def __init__(self, code: str, message: str, **facts: object) -> None:
        super().__init__(message)
        self.code = code
        self.facts = facts

    @property
    def status(self) -> int:
        """A code that was stored by an older release, or relayed, may not be in the table."""
        return REFUSALS[self.code][0] if self.code in REFUSALS else 409
