"""Set-up as people really do it: files from other editors, and keys copied from the variables' names."""

import base64
import sqlite3
import subprocess
from contextlib import closing

import pytest
from werkzeug.security import check_password_hash

from tests.support.processes import COMMAND, environment, run
from tests.support.programs import free_port
from webapp.settings import BadSettings, load_settings

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()
PASSWORD = "correct 马 horse"


def add_ada(folder, piped):
    command = [*COMMAND, "user", "add", "ada", "--role", "admin", "--password-stdin"]
    settings = environment(database_url=f"sqlite:///{folder}/shop.db")
    return subprocess.run(command, cwd=folder, env=settings, input=piped, capture_output=True)


def test_a_byte_order_mark_is_no_part_of_a_piped_password(tmp_path):
    added = add_ada(tmp_path, f"{PASSWORD}\r\n".encode("utf-8-sig"))

    assert added.returncode == 0, added.stderr
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        (stored,) = database.execute("SELECT password_hash FROM users").fetchone()
    assert check_password_hash(stored, PASSWORD)


@pytest.mark.parametrize(
    "piped", [PASSWORD.encode("utf-16"), PASSWORD.encode("gb18030"), "correct horse".encode("utf-16-le")]
)
def test_a_password_piped_in_another_encoding_is_refused_with_the_remedy(tmp_path, piped):
    refused = add_ada(tmp_path, piped)

    assert (refused.returncode, refused.stderr) == (1, b"Error: password: send it as UTF-8.\n")


def test_several_workers_on_sqlite_are_refused_without_blaming_another_process(tmp_path):
    refused = run(tmp_path, "serve", "--workers=2", f"--port={free_port()}")

    assert refused.returncode == 1
    assert "--workers" in refused.stderr
    assert "Another process" not in refused.stderr


def load(folder, text, **variables):
    (folder / "orderwatch.toml").write_text(text)
    return load_settings(variables, folder / "orderwatch.toml")


@pytest.mark.parametrize(
    "text",
    [
        'providers__shop__kind = "gateway"\nproviders__shop__url = "https://shop.example"',
        'PROVIDERS__SHOP__KIND = "gateway"\n[providers.shop]\nurl = "https://shop.example"',
        '[providers.Shop]\nKind = "gateway"\nURL = "https://shop.example"',
    ],
)
def test_the_file_takes_the_same_keys_as_the_variables(tmp_path, text):
    tidy = f'[providers.shop]\nkind = "gateway"\nurl = "https://shop.example"\nsecret = "{SECRET}"'

    assert load(tmp_path, text, ORDERWATCH_PROVIDERS__SHOP__SECRET=SECRET) == load(tmp_path, tidy)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ('log_level = "info"\nLOG_LEVEL = "error"', "log_level is set twice"),
        ("providers__shop__rate = 1\n[providers.shop]\nrate = 2", "providers.shop.rate is set twice"),
        ("providers = 1\nproviders__shop__rate = 1", "providers is already set to a single value"),
    ],
)
def test_a_key_that_the_file_sets_in_two_ways_is_refused_by_name(tmp_path, text, told):
    with pytest.raises(BadSettings, match=told):
        load(tmp_path, text)
