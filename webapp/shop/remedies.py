"""What to do about each finding of the shop's check. The codes are stable; docs/monitoring.md lists them."""

REMEDIES = {
    "no_asking_endpoint": (
        "Give the shop a handler for order.close_proposed, then run `orderwatch webhook add URL --ask`, "
        "or `orderwatch webhook ask ID` for an endpoint that you have."
    ),
    "bad_query": (
        "Check the address and the user's GRANT, and run the query in your own SQL client. "
        "docs/trial.md lists the columns."
    ),
    "bad_row": "Mend the query or these rows. Until then /trial lists them, and the rest is followed.",
    "no_rows": "Check the query's WHERE, and that position is not NULL.",
    "unused_column": "Check their spelling against docs/trial.md, or leave them out.",
    "no_provider": "Add provider, with an account's name, and reference unless that is the order's number.",
    "scans_table": (
        "Make position a plain indexed column, such as the primary key, and index what a join goes by. "
        "Avoid GROUP BY, DISTINCT, UNION and LIMIT. A tiny table may be scanned despite its index."
    ),
    "times_off": "Compare an order above with the shop's own page, and correct ORDERWATCH_SHOP__TIMEZONE.",
    "unknown_references": (
        "Give as reference what the provider knows the payment by: its out_trade_no, pi_… or cs_…. "
        "Check that the account is the merchant that took the money."
    ),
    "amounts_differ": (
        "Give what the buyer pays, after discounts: as amount if it is 19.99, as amount_minor if 1999."
    ),
    "provider_silent": "Run `orderwatch doctor`, which tests the account's address and keys.",
    "unknown_host": "Check the spelling of the endpoint's host, and that this machine can resolve it.",
    "unreachable": (
        "Start the shop, and check the URL's host and port, and any firewall. "
        "In a container, 127.0.0.1 is the container itself."
    ),
    "tls": (
        "Serve a valid certificate for this host, with its whole chain; for a private authority, set "
        "SSL_CERT_FILE. If the port speaks plain HTTP, use an http:// URL."
    ),
    "timeout": (
        "Answer as soon as the order is updated, and send e-mails afterwards. "
        "Check that the shop has a free worker."
    ),
    "slow": "Answer as soon as the order is updated, and send e-mails afterwards. Each close waits for this.",
    "broken_reply": "Read the shop's error log. If the port speaks TLS, use an https:// URL.",
    "redirect": (
        "Redirects are not followed. Use the final URL (mind https, www and a trailing slash), "
        "and exempt it from any login or language redirect."
    ),
    "not_found": (
        "Check the URL's path, and that its route takes POST. "
        'For an order that it does not have, the handler must answer 200 with {"state": "closed"}.'
    ),
    "csrf": "Exempt this route from the CSRF check (in Django, @csrf_exempt). The signature protects it.",
    "login_required": "Exempt this route from the login, or put user:password@ in the URL for Basic auth.",
    "signature_refused": (
        "Give the shop this endpoint's secret; `orderwatch webhook rotate ID` prints a new one. Verify the "
        "body's raw bytes, and check both clocks. If the handler never ran, look for a CSRF check, "
        "a firewall or a list of allowed hosts."
    ),
    "refused": "Find in the shop's log what refused the request: a rate limit, a proxy or the handler.",
    "server_error": (
        "Read the shop's error log. The question named an order of 16 digits that the shop does not have, "
        'for which the handler must answer {"state": "closed"}.'
    ),
    "empty_answer": (
        "Acknowledging order.close_proposed is not enough. Cancel the order if it is unpaid, "
        'and answer 200 with {"state": "closed"} or {"state": "paid"}.'
    ),
    "html_answer": (
        "Check that the URL is the handler's and not a page's, and that nothing, such as a PHP warning, "
        "is printed before the JSON."
    ),
    "bad_answer": 'Answer 200 with only a JSON object, such as {"state": "closed"}.',
    "wrong_state": (
        "Read the order's status after the UPDATE: no changed row does not mean paid. "
        'With no such order, answer {"state": "closed"}.'
    ),
    "accepts_forgery": (
        "Verify webhook-signature before anything else, and answer 401 if it is wrong. "
        "Without that, anyone who can reach this URL can cancel orders."
    ),
    "forgery_unclear": "Answer 401 to a wrong signature, and change nothing.",
}
