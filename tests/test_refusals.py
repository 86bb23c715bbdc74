"""The table of refusals, against the source."""

import ast
from pathlib import Path

from webapp.api.install import ROUTES
from webapp.console.words.refusals import EXPLANATIONS
from webapp.refusals import REFUSALS


def codes_raised():
    return {"bad_request"} | {  # Werkzeug raises that one
        node.args[0].value
        for path in (Path(__file__).parents[1] / "webapp").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Call)
        and ast.unparse(node.func).rpartition(".")[2] == "Refusal"
        and isinstance(node.args[0], ast.Constant)
    }


def test_every_code_that_is_raised_is_declared_and_no_other():
    assert codes_raised() == set(REFUSALS)


def test_the_api_and_the_console_name_only_declared_codes():
    named = {code for route in ROUTES for code in route.refusals} | set(EXPLANATIONS)

    assert named - set(REFUSALS) == {"close_withdrawn"}  # stored in bulk jobs that 0.1.0 ran
