from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from webapp.redis.address import Address, Login, Server, Tls, Topology, parse_address

ALONE, SENTINEL, CLUSTER = Topology
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)


@pytest.mark.parametrize(
    ("url", "address"),
    [
        (" REDIS://cache/\n", Address(ALONE, (Server("cache", 6379),))),
        ("redis://[::1]:7000/15", Address(ALONE, (Server("::1", 7000),), 15)),
        ("redis://:p@ss:+@a_b?db=2", Address(ALONE, (Server("a_b", 6379),), 2, Login(None, "p@ss:+"))),
        ("unix://u:p@/run/a%20b?db=3", Address(ALONE, (Server("/run/a b"),), 3, Login("u", "p"))),
        ("rediss://h?ssl_cert_reqs=none", Address(ALONE, (Server("h", 6379),), tls=Tls(verify=False))),
        ("redis+sentinel://a/shop", Address(SENTINEL, (Server("a", 26379),), service="shop")),
        (
            "rediss+sentinel://:p@a:1,[::1]:2/4/shop?sentinel_password=s+%26&ssl_ca_certs=/ca",
            Address(
                SENTINEL,
                (Server("a", 1), Server("::1", 2)),
                4,
                Login(None, "p"),
                Tls("/ca"),
                "shop",
                Login(None, "s+&"),
            ),
        ),
        ("redis+cluster://a:1, b", Address(CLUSTER, (Server("a", 1), Server("b", 6379)))),
    ],
)
def test_each_form_of_url_is_understood(url, address):
    assert parse_address(url) == address


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        (":hunter2@cache:6379", "starts with redis://"),
        ("redis://:hunter2@", "host"),
        ("redis://:hunter2@::1", "IPv6"),
        ("redis://user:hunter2", "port"),
        ("redis://:hunter2@h:65536", "port"),
        ("redis://u:hunter2/x@h", "%2F"),
        ("redis://u:x?hunter2@h", "%3F"),
        ("redis://u:x#hunter2@h", "%23"),
        ("redis://u:hunter2%ff@h", "UTF-8"),
        ("redis://hunter2@h", "no password"),
        ("redis://:hunter2@a,b", "several hosts"),
        ("redis://:hunter2@h/-1", "whole number"),
        ("redis://:hunter2@h?ssl_ca_certs=/ca", "rediss"),
        ("rediss://:hunter2@h?ssl_cert_reqs=maybe", "required or none"),
        ("rediss://:hunter2@h?ssl_keyfile=/key", "ssl_certfile"),
        ("redis+cluster://:hunter2@h/1", "only database 0"),
        ("redis+sentinel://:hunter2@h/0", "primary's name"),
        ("unix://:hunter2@redis.sock", "absolute path"),
    ],
)
def test_a_wrong_url_is_refused_by_its_cause_and_without_its_password(url, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        parse_address(url)
    assert "hunter2" not in str(refusal.value)


@seeded
@given(st.text(min_size=1), st.text(min_size=1))
def test_any_percent_encoded_login_comes_through(username, password):
    url = f"redis://{quote(username, safe='')}:{quote(password, safe='')}@cache"
    assert parse_address(url).login == Login(username, password)


pieces = st.sampled_from([*":/@?#&=,[]%.", "0", "6379", "h", "db=", "%00", "²"]) | st.text(max_size=2)
scraps = st.lists(pieces, max_size=6).map("".join)
schemes = st.sampled_from(["redis", "rediss", "unix", "redis+sentinel", "rediss+cluster"])


@seeded
@given(schemes, scraps, scraps, scraps)
def test_any_text_is_an_address_or_a_clear_refusal(scheme, before, after, tail):
    try:
        address = parse_address(f"{scheme}://:{before}hunter2{after}@h{tail}")
    except ValueError as refusal:
        assert type(refusal) is ValueError
        assert "Redis" in str(refusal) or "Sentinel" in str(refusal)
        assert "hunter2" not in str(refusal)
    else:
        assert all(port is None or 0 < port < 65536 for _, port in address.servers)
        assert "password" not in repr(address.login)
