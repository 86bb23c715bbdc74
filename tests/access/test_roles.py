import re
from pathlib import Path

from webapp.access.roles import ROLE_FOR
from webapp.bulk.jobs import Action
from webapp.orders.reasons import Button


def test_every_action_that_a_button_or_a_template_names_has_a_role():
    templates = "".join(
        p.read_text("utf-8") for p in (Path(__file__).parents[2] / "templates").rglob("*.html")
    )
    named = set(re.findall(r"\w+", " ".join(re.findall(r'may_do\((".*?)\)', templates))))

    assert "pause" in named
    assert (named | {button.action for button in Button}) - set(ROLE_FOR) == set()


def test_nobody_may_do_in_bulk_what_they_may_not_do_to_one_order():
    assert [action for action in Action if not ROLE_FOR["bulk"].may(ROLE_FOR[action])] == []
