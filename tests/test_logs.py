import json
import logging

import pytest

from webapp.logs import JsonLines, PlainLines


def record(text, error=None):
    return logging.LogRecord(
        "webapp.x", logging.ERROR, "", 0, "Order %s", (text,), error and (type(error), error, None)
    )


@pytest.mark.parametrize("formatter", [JsonLines(), PlainLines()])
def test_users_text_can_neither_forge_a_line_nor_steer_the_terminal(formatter):
    assert formatter.format(record('A1"\n{"level": "error"}\r\x1b[2J\u2028\x9b')).isprintable()


def test_a_line_is_json_with_the_traceback_inside():
    line = json.loads(JsonLines().format(record("订单\n1", ValueError("no"))))
    assert (line["level"], line["message"], line["error"]) == ("error", "Order 订单\n1", "ValueError: no")


@pytest.mark.parametrize("formatter", [JsonLines(), PlainLines()])
@pytest.mark.parametrize(
    "text",
    [
        "postgresql://shop:SECRET@db/shop",
        "redis://:a@SECRET@cache",
        "GET /setup?token=SECRET failed",
        "Authorization: Bearer 0123456789SECRET",
        "owk_SECRET",
        "whsec_ab+/SECRET==",
        "sk_live_SECRET",
    ],
)
def test_secrets_are_hidden_in_messages_and_tracebacks(formatter, text):
    assert "SECRET" not in formatter.format(record(text, ValueError(text)))
