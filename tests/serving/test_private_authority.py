"""A shop and a webhook receiver on HTTPS, with certificates from a private authority."""

import html
import json
import os

import pytest
import urllib3
from click.testing import CliRunner

from tests.support.authorities import Authority
from tests.support.browser import signed_in_client
from tests.support.processes import Instance, environment
from tests.support.running import add_agent, api_of
from tests.support.selling_shop import SellingShop
from tests.support.waiting import eventually
from webapp.alerts.channels import Channel, Message
from webapp.cli.main import orderwatch
from webapp.tls import share_authorities

UNTRUSTED = "its TLS certificate is not from a trusted authority"
WRONG_NAME = "its TLS certificate is for another host name"


@pytest.fixture
def authority(tmp_path, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.delenv("REQUESTS_CA_BUNDLE", raising=False)
    return Authority(tmp_path)


@pytest.fixture
def command(tmp_path):
    return lambda *words: CliRunner().invoke(orderwatch, words, env=environment(data_dir=tmp_path / "data"))


def test_nothing_is_sent_or_closed_until_the_authority_is_trusted_and_the_name_is_right(
    tmp_path, authority, command, new_receiver, monkeypatch
):
    shop = SellingShop()
    asked, warehouse = new_receiver(authority.server()), new_receiver(authority.server())
    misnamed = [new_receiver(authority.server("another.example")) for _ in range(2)]
    asked.answer = misnamed[0].answer = shop.answer
    shop.secret = command("webhook", "add", asked.url, "--ask", "--event", "closing.paused").stdout.strip()
    warehouse.secret = command("webhook", "add", warehouse.url, "--name", "Warehouse").stdout.strip()

    def point_at(*receivers):
        for id, receiver in enumerate(receivers, 1):
            assert command("webhook", "edit", str(id), "--url", receiver.url).exit_code == 0

    def warnings():
        lines = (json.loads(line) for line in server.log.read_text().splitlines() if line.startswith("{"))
        return [line["message"] for line in lines if line["level"] == "warning"]

    def all_wait_and_all_say(cause):
        unpaid, paid = shop.sell(api), shop.sell(api, "paid")
        for number in (unpaid, paid):
            api.until(number, stuck=["shop_unreachable"])
        for page in (f"/orders/{unpaid}", "/webhooks/2"):
            eventually(
                lambda page=page: cause in html.unescape(console.get(server.url + page).text), every=0.2
            )
        doctor = command("doctor")
        faults = [line for line in doctor.output.splitlines() if line.startswith("FAULT") and cause in line]
        assert (doctor.exit_code, len(faults)) == (1, 2), doctor.output
        assert ["The shop at" in faults[0], "Warehouse" in faults[1]] == [True, True]
        logged = sorted(each for each in warnings() if cause in each)
        assert [each.partition("https:")[0] for each in logged] == ["A webhook to Warehouse (", "Asking "]
        assert [api.order(number)["status"] for number in (unpaid, paid)] == ["pending", "pending"]
        assert (shop.state(unpaid), shop.state(paid)) == ("unpaid", "paid")
        heard = (request for each in (asked, warehouse, *misnamed) for request in each.requests)
        assert not {request.json["data"].get("number") for request in heard} & {unpaid, paid}
        return unpaid, paid

    def all_go_on(unpaid, paid):
        api.until(unpaid, status="closed", stuck=[])
        api.until(paid, status="paid", stuck=[])
        assert (shop.state(unpaid), shop.state(paid)) == ("cancelled", "paid")
        wanted = {("order.created", unpaid), ("order.closed", unpaid), ("order.paid", paid)}
        eventually(
            lambda: wanted <= {(each["type"], each["data"]["number"]) for each in warehouse.accepted()}
        )
        warehouse.verify_all()

    with Instance(tmp_path) as server:
        api = api_of(server)
        add_agent(server, "ada")
        console = signed_in_client(server.url, "ada")
        waiting = all_wait_and_all_say(UNTRUSTED)

        # Set in the operator's shell alone, it must not pass for mended.
        monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))
        assert UNTRUSTED in command("doctor").output

        server.process.terminate()
        server.process.wait()
        server.start()
        all_go_on(*waiting)
        eventually(lambda: "TLS" not in command("doctor").output, every=0.5)

        point_at(*misnamed)
        waiting = all_wait_and_all_say(WRONG_NAME)
        point_at(asked, warehouse)
        all_go_on(*waiting)


def test_each_other_fault_of_a_certificate_or_of_the_setting_is_named(
    tmp_path, authority, command, new_receiver, monkeypatch
):
    (tmp_path / "notes.txt").write_text("not a certificate")
    good, plain = new_receiver(authority.server()), new_receiver()
    command("webhook", "add", good.url)
    cases = [
        (authority.file, new_receiver(authority.server(days_ago=5)).url, "certificate has expired"),
        (authority.file, new_receiver(authority.server(days_ago=-5)).url, "is not valid yet"),
        (
            authority.file,
            new_receiver(Authority(tmp_path).server()).url,
            "add a private one with SSL_CERT_FILE",
        ),
        (authority.file, plain.url.replace("http", "https"), "the TLS handshake failed"),
        (tmp_path / "mistyped.pem", good.url, "SSL_CERT_FILE cannot be read: No such file"),
        (tmp_path / "notes.txt", good.url, "SSL_CERT_FILE holds no PEM certificate"),
    ]
    for file, url, cause in cases:
        monkeypatch.setenv("SSL_CERT_FILE", str(file))
        command("webhook", "edit", "1", "--url", url)
        result = command("webhook", "test", "1")
        assert (result.exit_code, cause in result.output) == (1, True), result.output

    assert f"FAULT  SSL_CERT_FILE is {file}, which holds no PEM certificate" in command("doctor").output
    assert good.requests == []


def test_the_same_setting_serves_single_sign_on_and_alerts(tmp_path, authority, new_receiver, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    issuer, chat = new_receiver(authority.server()), new_receiver(authority.server())
    discovery = {"issuer": issuer.url, "authorization_endpoint": f"{issuer.url}/in"}
    issuer.answer = lambda _: (200, {}, [json.dumps(discovery).encode()])
    chat.answer = lambda _: 200
    alerts, hello = Channel(chat.url.replace("https", "jsons")), Message("Hello", "from a test")
    assert "TLS certificate" in alerts.send(hello)
    assert chat.requests == []

    os.environ["SSL_CERT_FILE"] = str(authority.file)
    oidc = {"issuer": issuer.url, "client_id": "a", "client_secret": "b", "roles__admin": "ops"}
    with Instance(tmp_path, **{f"oidc__{name}": value for name, value in oidc.items()}) as server:
        reply = urllib3.request("GET", f"{server.url}/login/sso", redirect=False)
    share_authorities()

    assert reply.headers.get("Location", "").startswith(f"{issuer.url}/in?"), reply.data.decode()
    assert (alerts.send(hello), chat.requests[0].json["title"]) == (None, "Hello")
