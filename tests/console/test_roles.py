"""Every route and socket event, against every role and against nobody. A new route joins in by itself."""

import re
from contextlib import suppress

import pytest
import requests
from werkzeug.exceptions import HTTPException

from tests.console.sockets import Socket
from tests.support.browser import csrf_token, signed_in_client
from webapp.access.roles import PEOPLES_ROLES, Role
from webapp.console.live.views import Frame, ViewKey, render_frame
from webapp.console.viewer import viewer

# These have keys, signatures or nothing to hide, and tests of their own.
FOR_PROGRAMS = {"api", "callbacks", "health", "metrics", "docs", "static"}
PUBLIC = {"/login", "/login/code", "/login/sso", "/login/sso/callback", "/setup"}
NOT_LEADS = re.compile(r"/admin/|/stock-count")
ABOUT_MONEY = re.compile(
    r"/order-actions/(mark_paid|refund|accept|force_close|returned|keep|move|never_came|\w+_payment)"
    r"|/cases/refund|/cases/1/(attach|dismiss|settle)"
)
VIEWERS_MAY_POST = {"/logout", "/password", "/two-step"}


@pytest.fixture
def shop(open_shop):
    shop = open_shop()
    shop.place(number="1")
    shop.set_stock("1", 5)
    return shop


@pytest.fixture
def clients(shop):
    for role in PEOPLES_ROLES:
        shop.add_user(role, role)
    return {role: signed_in_client(shop.url, role) for role in PEOPLES_ROLES}


def console_routes(app):
    """(method, path, the view's marks), with signing out last."""
    rules = [rule for rule in app.url_map.iter_rules() if rule.endpoint.partition(".")[0] not in FOR_PROGRAMS]
    return [
        (method, re.sub(r"<[^>]+>", "1", rule.rule), vars(app.view_functions[rule.endpoint]))
        for rule in sorted(rules, key=lambda rule: rule.rule == "/logout")
        for method in sorted(rule.methods - {"HEAD", "OPTIONS"})
    ]


def test_every_route_names_its_role_and_the_roles_are_the_promised_ones(shop):
    routes = console_routes(shop.app)

    assert len(routes) > 50
    assert [path for _, path, marks in routes if "role" not in marks] == []
    assert {path for _, path, marks in routes if marks["role"] is None} == PUBLIC
    for method, path, marks in routes:
        if NOT_LEADS.match(path):
            assert not Role.LEAD.may(marks["role"]), path
        if ABOUT_MONEY.match(path):
            assert marks["role"] == Role.LEAD, path
        if method != "GET" and path not in PUBLIC | VIEWERS_MAY_POST:
            assert not Role.VIEWER.may(marks["role"]), path


def test_each_role_gets_through_exactly_where_it_may(shop, clients):
    for role, client in clients.items():
        for method, path, marks in console_routes(shop.app):
            answer = client.request(method, f"{shop.url}{path}?order=1", allow_redirects=False)

            assert answer.status_code < 500 and answer.status_code != 401, (role, method, path)
            assert (answer.status_code == 403) == (not role.may(marks["role"] or role)), (role, method, path)
            assert "default-src 'self'" in answer.headers["Content-Security-Policy"], path


def test_nobody_is_sent_to_sign_in_even_with_an_api_key_and_a_csrf_token(shop):
    nobody = requests.Session()
    nobody.trust_env = False
    form = {"csrf_token": csrf_token(nobody, f"{shop.url}/login")}
    nobody.headers["Authorization"] = f"Bearer {shop.key}"
    for method, path, _ in console_routes(shop.app):
        if path not in PUBLIC:
            answer = nobody.request(method, shop.url + path, data=form, allow_redirects=False)

            assert answer.headers.get("Location", "").startswith("/login"), (method, path)


def test_no_post_is_taken_without_the_sessions_own_csrf_token(shop, clients):
    admin = clients[Role.ADMIN]
    for token in (None, clients[Role.AGENT].headers["X-CSRFToken"]):
        for method, path, _ in console_routes(shop.app):
            if method != "GET":
                answer = admin.request(method, f"{shop.url}{path}?order=1", headers={"X-CSRFToken": token})

                sent_on = path.startswith("/login") and answer.url == f"{shop.url}/"  # signed in already
                assert sent_on or (answer.status_code == 400 and "expired" in answer.text), path


def test_a_session_opens_nothing_in_the_api(shop, clients):
    assert clients[Role.ADMIN].get(f"{shop.url}/api/v1/orders").status_code == 401


def test_a_socket_is_given_only_the_live_pages_that_its_role_may_open(shop, clients):
    events = shop.app.extensions["socketio"].server.handlers
    assert {name: set(handlers) for name, handlers in events.items()} == {"/": {"connect", "disconnect"}}

    assert not Socket(shop.url).admitted
    for method, path, marks in console_routes(shop.app):
        for role, client in {**clients, None: None}.items() if method == "GET" else ():
            socket = Socket(shop.url, client, path)
            socket.raw.shutdown()

            assert socket.admitted == bool(role and "render_live" in marks and role.may(marks["role"])), (
                role,
                path,
            )


def test_no_spelling_of_a_live_page_renders_a_view_above_the_viewers_role(shop, clients, monkeypatch):
    """Each view is swapped for one that tells when it really runs."""
    rendered, live_paths = [], []
    for method, path, marks in console_routes(shop.app):
        if method == "GET" and "render_live" in marks:
            live_paths.append(path)
            monkeypatch.setitem(marks, "render_live", lambda role=marks["role"], **_: rendered.append(role))
    prefixes = ("", "/", "//orders", "/orders/..", "/%2F", "/orders%2F..", "/orders#", "http://host")
    pages = [prefix + path for path in live_paths for prefix in prefixes]
    pages += [f"/%{ord(path[1]):x}{path[2:]}" for path in live_paths if path != "/"]

    for role in PEOPLES_ROLES:
        rendered.clear()
        with shop.app.test_request_context():
            someone = viewer()._replace(role=role)
        for page in pages:
            with suppress(HTTPException):
                render_frame(shop.app, ViewKey(page, "", someone), Frame())
        assert rendered and all(role.may(needed) for needed in rendered), role
        assert (Role.ADMIN in rendered) == (role == Role.ADMIN)
    for page in ("//orders/admin/people", "//orders/admin/keys", "/%61dmin/people"):
        assert not Socket(shop.url, clients[Role.VIEWER], page).admitted, page
