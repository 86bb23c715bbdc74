import re
from ipaddress import ip_network
from pathlib import Path

import pytest

from tests.support.running import ROOT
from webapp.settings import BadSettings, Settings, load_settings


@pytest.fixture
def load(tmp_path):
    def load(file=b"", **variables):
        (tmp_path / "orderwatch.toml").write_bytes(file)
        environ = {f"ORDERWATCH_{name.upper()}": value for name, value in variables.items()}
        return load_settings(environ, tmp_path / "orderwatch.toml")

    return load


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("databse_url", "hunter2"),
        ("database_url", "mysql://shop:hunter2@db/shop"),
        ("database_url", "postgresql://shop:hunter2@db:port/shop"),
        ("database_url", "sqlite://"),
        ("redis_url", "http://:hunter2@cache"),
        ("redis_prefix", "two words"),
        ("log_level", "loud"),
        ("data_dir", "~no-such-person/data"),
        ("trusted_proxies", "nginx"),
        ("providers__shop__kind", "paypal"),
    ],
)
def test_a_wrong_or_unknown_variable_is_named_and_no_password_is_repeated(load, name, value):
    with pytest.raises(BadSettings) as refusal:
        load(**{name: value})
    assert f"ORDERWATCH_{name.upper().removesuffix('__KIND')}" in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("file", "told"),
    [(b"colour = 1", "colour in"), (b"data_dir = 7", "data_dir in"), (b"\n\ndata_dir = x", "line 3")],
)
def test_a_fault_in_the_file_is_named(load, file, told):
    with pytest.raises(BadSettings, match=told):
        load(file)


def test_variables_win_and_an_empty_one_is_unset(load):
    settings = load(b'redis_prefix = "file"\nlog_level = "error"', redis_prefix="variable", log_level=" ")
    assert (settings.redis_prefix, settings.log_level) == ("variable", "error")


def test_a_file_from_a_windows_editor_is_read(load):
    assert load(b'\xef\xbb\xbf# ours\r\nredis_prefix = " shop "\r\n').redis_prefix == "shop"


def test_values_are_read_as_people_paste_them(load):
    untidy = load(database_url=' "postgres://a:b@db/shop"\r', log_level="DEBUG", data_dir="'~/orders'")
    assert untidy == load(
        database_url="postgresql://a:b@db/shop", log_level="debug", data_dir=str(Path.home() / "orders")
    )


def test_proxies_are_listed_in_any_usual_way(load):
    wanted = (ip_network("10.0.0.0/8"), ip_network("::1"))
    assert load(trusted_proxies="10.1.2.3/8,  ::1,").trusted_proxies == wanted
    assert load(b'trusted_proxies = ["10.0.0.0/8", "::1"]').trusted_proxies == wanted


@pytest.mark.parametrize("service", ["", "redis_"])
def test_the_variables_that_kubernetes_adds_for_a_service_are_not_settings(load, service):
    links = ("service_host", "service_port", "service_port_http", "port", "port_80_tcp", "port_80_tcp_port")

    assert load(**{service + name: "80" for name in links}) == load()
    with pytest.raises(BadSettings, match="PORT"):
        load(**{f"{service}port": "80"})


def test_the_manual_lists_every_setting():
    listed = re.findall(r"^\| `ORDERWATCH_([A-Z_]+?)(?:__|`)", (ROOT / "docs/settings.md").read_text(), re.M)
    assert {name.lower() for name in listed} == set(Settings.model_fields)


def test_a_key_left_empty_in_the_file_is_unset(load):
    assert load(b'data_dir = ""\ndatabase_url = " "\nredis_url = ""') == load()


@pytest.mark.parametrize("encoding", ["utf-16", "gbk"])
def test_a_file_in_another_encoding_is_refused_with_the_remedy(load, encoding):
    with pytest.raises(BadSettings, match="save it as UTF-8"):
        load('# 订单\nlog_level = "info"'.encode(encoding))
