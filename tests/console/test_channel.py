"""The live channel, seen from a bare socket."""

import signal
from collections import Counter
from contextlib import suppress
from zoneinfo import ZoneInfo

import pytest
import websocket
from werkzeug.exceptions import HTTPException

from tests.console.sockets import Socket
from tests.support.browser import signed_in_client
from tests.support.processes import Instance, run
from tests.support.programs import free_port
from tests.support.shops import PASSWORD, TESTER
from tests.support.waiting import eventually
from webapp.access import users
from webapp.access.roles import Role
from webapp.console.live import channel, wire
from webapp.console.live.views import Frame, ViewKey, render_frame
from webapp.console.viewer import Viewer
from webapp.refusals import Refusal


@pytest.fixture
def console(open_shop):
    shop = open_shop()
    shop.add_user("Ada", "agent")
    shop.client = signed_in_client(shop.url, "Ada")
    return shop


def test_a_frame_holds_only_the_parts_that_differ(console):
    unchanged, extended = console.place(), console.place()
    socket = Socket(console.url, console.client, "/orders")
    assert unchanged in "".join(socket.next_frame().values())

    console.act(extended, "extend", seconds=60)

    (row,) = socket.next_frame().values()
    assert row.strip().startswith("<tr") and extended in row


def test_a_view_is_rendered_once_for_everyone_who_shows_it_and_holds_nothing_personal(console, monkeypatch):
    console.add_user("Bo", "agent")
    sockets = [Socket(console.url, signed_in_client(console.url, name), "/orders") for name in ("Ada", "Bo")]
    for socket in sockets:
        socket.next_frame()
    renders, render = Counter(), channel.render_frame
    monkeypatch.setattr(channel, "render_frame", lambda *given: renders.update([given[1]]) or render(*given))

    number = console.place()

    first, second = (socket.until_shown(number) for socket in sockets)
    assert first == second and "csrf" not in str(sockets[0].parts)
    eventually(lambda: sorted(key.page for key in renders) == ["", "/orders"])


def test_a_client_that_falls_behind_is_skipped_and_then_given_the_whole_state(console, monkeypatch):
    socket = Socket(console.url, console.client, "/orders")
    socket.next_frame()
    with monkeypatch.context() as slow:
        slow.setattr(wire, "MOST_UNSENT_PACKETS", 0)
        missed = console.place()
        audiences = console.app.extensions["channel"]._audiences.values()
        eventually(lambda: any(missed in str(audience.frame.parts) for audience in audiences))

    frame = socket.next_frame()

    assert missed in str(frame) and {"#order-list", "tabs"} <= frame.keys()


def test_nothing_runs_once_the_last_page_has_gone(console):
    live = console.app.extensions["channel"]
    socket = Socket(console.url, console.client, "/orders")
    socket.next_frame()
    assert live._drawing and live._looking

    socket.raw.close()

    eventually(lambda: not (live.watchers or live._audiences or live._drawing or live._looking))


def test_another_site_and_polling_are_refused(console):
    with pytest.raises(websocket.WebSocketBadStatusException):
        Socket(console.url, console.client, origin="http://other.test")
    assert console.client.get(f"{console.url}/socket.io/?EIO=4&transport=polling").status_code == 400


def test_a_large_message_ends_the_socket_before_it_has_all_arrived(console):
    socket = Socket(console.url, console.client)
    start_of_a_megabyte = b"\x81\xff" + (2**20).to_bytes(8) + bytes(4) + b"4" * 2 * wire.MOST_INCOMING_BYTES

    socket.raw.sock.sendall(start_of_a_megabyte)

    with suppress(ConnectionError, websocket.WebSocketConnectionClosedException):
        socket.until_ended()


def test_the_socket_of_a_page_that_does_not_exist_is_ended(console):
    Socket(console.url, console.client, "/orders/none").until_ended()


def test_without_redis_another_instances_changes_arrive_and_its_sign_outs_end_sockets(
    open_shop, database_url
):
    here, there = (open_shop(database_url, redis_url=f"redis://127.0.0.1:{free_port()}") for _ in range(2))
    sockets, clients = {}, {}
    for name in ("leaves", "demoted", "removed", "reset", "stays"):
        here.add_user(name, "agent")
        clients[name] = signed_in_client(here.url, name)
        sockets[name] = Socket(here.url, clients[name], "/orders")
    password_hash = users.hash_password(PASSWORD)

    clients["leaves"].post(f"{there.url}/logout")
    there.database.write(lambda tx: users.set_role(tx, TESTER, "demoted", Role.VIEWER))
    there.database.write(lambda tx: users.remove(tx, TESTER, "removed"))
    there.database.write(lambda tx: users.set_password(tx, TESTER, "reset", password_hash))

    staying = sockets.pop("stays")
    for socket in sockets.values():
        socket.until_ended()
    staying.until_shown(there.place())
    assert "Redis cannot be reached" in clients["stays"].get(here.url).text


def test_open_sockets_do_not_keep_a_server_from_stopping_cleanly(tmp_path):
    run(tmp_path, "user", "add", "Ada", "--role", "agent", "--password-stdin", stdin=PASSWORD)
    with Instance(tmp_path) as instance:
        socket = Socket(instance.url, signed_in_client(instance.url, "Ada"), "/orders")
        socket.next_frame()

        instance.process.send_signal(signal.SIGTERM)

        assert instance.process.wait() == 0
        log = instance.log.read_text()
        assert "Stopped" in log and "Traceback" not in log and "SIGKILL" not in log


@pytest.mark.parametrize("admin_page", ["/admin/people", "/admin/keys"])
def test_no_spelling_of_an_admins_page_opens_it_to_a_viewer(console, admin_page):
    console.add_user("Vi", "viewer")
    client = signed_in_client(console.url, "Vi")
    prefixes = ["", "//orders", "/\t/orders", "//stock", "http://orders", "/orders/.."]
    app, as_viewer = console.app, Viewer("en", ZoneInfo("UTC"), Role.VIEWER)

    for page in (prefix + admin_page for prefix in prefixes):
        with pytest.raises((HTTPException, Refusal)):
            render_frame(app, ViewKey(page, "", as_viewer), Frame())
    assert not Socket(console.url, client, f"//orders{admin_page}").admitted
