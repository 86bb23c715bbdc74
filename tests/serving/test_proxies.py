import re
import subprocess
from ipaddress import ip_network

import pytest
import requests
from sqlalchemy import select

from tests.support.browser import csrf_token
from tests.support.processes import Instance
from tests.support.programs import free_port, require
from tests.support.redis_servers import Certificate
from tests.support.running import ROOT, Watcher, add_agent, api_of, listens, write_to
from tests.support.shops import PASSWORD
from tests.support.waiting import eventually
from webapp.serving.proxies import BehindProxies
from webapp.store.tables.sessions import password_tries


def seen(peer, forwarded_for, *trusted):
    environ = {"REMOTE_ADDR": peer, "wsgi.url_scheme": "http", "HTTP_HOST": "inner"}
    environ |= {"HTTP_X_FORWARDED_FOR": forwarded_for, "HTTP_X_FORWARDED_PROTO": "https"}
    environ |= {"HTTP_X_FORWARDED_HOST": "outer"}
    BehindProxies(lambda *_: [], [ip_network(each) for each in trusted])(environ, None)
    return f"{environ['REMOTE_ADDR']} {environ['wsgi.url_scheme']}://{environ['HTTP_HOST']}"


def test_a_stranger_is_believed_in_nothing():
    assert seen("192.0.2.1", "198.51.100.7", "10.0.0.0/8") == "192.0.2.1 http://inner"


def test_loopback_may_name_the_scheme_and_host_but_not_the_client():
    assert seen("127.0.0.1", "198.51.100.7") == "127.0.0.1 https://outer"


@pytest.mark.parametrize(
    ("forwarded_for", "client"),
    [
        ("198.51.100.7", "198.51.100.7"),
        ("203.0.113.9, 198.51.100.7, 10.0.0.2", "198.51.100.7"),
        ("198.51.100.7:4711", "198.51.100.7"),
        ("[2001:db8::1]:4711", "2001:db8::1"),
        ("203.0.113.9, unknown", "10.0.0.1"),
        ("", "10.0.0.1"),
    ],
)
def test_the_client_is_the_last_hop_before_our_own_proxies(forwarded_for, client):
    assert seen("::ffff:10.0.0.1", forwarded_for, "10.0.0.0/8") == f"{client} https://outer"


@pytest.fixture
def behind_nginx(tmp_path):
    """The example's own configuration, with its ports and certificate replaced."""
    nginx, certificate, port = require("nginx", "nginx"), Certificate(tmp_path), free_port()
    with Instance(tmp_path, trusted_proxies="127.0.0.1") as instance:
        site = (
            (ROOT / "deploy/nginx.conf").read_text().replace("127.0.0.1:8000", f"127.0.0.1:{instance.port}")
        )
        site = site.replace("listen 443", f"listen 127.0.0.1:{port}")
        site = re.sub(r"/etc/\S+fullchain.pem", str(certificate.cert), site)
        site = re.sub(r"/etc/\S+key.pem", str(certificate.key), site)
        spools = "".join(
            f"{each}_temp_path spool;" for each in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        main = "daemon off; master_process off; pid nginx.pid; events {}"
        (tmp_path / "nginx.conf").write_text(f"{main} http {{ access_log off; {spools}\n{site} }}")
        with subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "nginx.log"]) as process:
            try:
                eventually(lambda: listens(("127.0.0.1", port)))
                yield instance, f"https://127.0.0.1:{port}", str(certificate.cert)
            finally:
                process.kill()


def browser_at(address, trusting):
    client, adapter = requests.Session(), requests.adapters.HTTPAdapter()
    adapter.init_poolmanager(1, 1, source_address=(address, 0))
    client.mount("https://", adapter)
    client.trust_env, client.verify = False, trusting
    return client


def sign_in(client, url, password, **headers):
    form = {"username": "ada", "password": password, "csrf_token": csrf_token(client, f"{url}/login")}
    return client.post(f"{url}/login", form, headers=headers, allow_redirects=False)


def test_the_console_works_behind_nginx_with_tls(behind_nginx):
    instance, url, certificate = behind_nginx
    add_agent(instance, "ada")
    api, ada, guesser = api_of(instance), *(browser_at(f"127.0.0.{n}", certificate) for n in (2, 3))

    guesses = [sign_in(guesser, url, "a guess", **{"X-Forwarded-For": f"192.0.2.{n}"}) for n in range(9)]
    assert guesses[-1].status_code == 429
    assert write_to(instance, lambda tx: set(tx.execute(select(password_tries.c.address)).scalars())) == {
        "127.0.0.3"
    }

    signed_in = sign_in(ada, url, PASSWORD)
    assert signed_in.status_code == 302
    assert "; Secure" in signed_in.headers["Set-Cookie"]

    watcher = Watcher(url, ada, sslopt={"ca_certs": certificate})
    watcher.until(api.place(number="INV/2027//1"))
    order = ada.get(f"{url}/api/v1/orders/INV%2F2027%2F%2F1", headers={"Authorization": f"Bearer {api.key}"})
    assert order.json()["number"] == "INV/2027//1"
