"""Every text that the console can show is in the Chinese catalog."""

import re
from collections import Counter
from pathlib import Path

from babel.messages.extract import DEFAULT_KEYWORDS, extract_from_file
from babel.messages.pofile import read_po

ROOT = Path(__file__).parents[2]
CATALOG = ROOT / "webapp/console/translations/zh_Hans/LC_MESSAGES/messages.po"
KEYWORDS = DEFAULT_KEYWORDS | {"lazy_gettext": None, "lazy_ngettext": (1, 2)}
SOURCES = (("python", "webapp/**/*.py"), ("jinja2", "templates/**/*.*"))


def first_form(text):
    return text if isinstance(text, str) else text[0]


def texts_in_use():
    return {
        (context, first_form(text)): path
        for method, pattern in SOURCES
        for path in ROOT.glob(pattern)
        for _, text, _, context in extract_from_file(method, path, KEYWORDS, options={"silent": "false"})
    }


def translations():
    with CATALOG.open("rb") as file:
        return {(m.context, first_form(m.id)): first_form(m.string) for m in read_po(file) if m.id}


def test_the_catalog_has_every_text_and_no_other():
    in_use, translated = texts_in_use().keys(), {key for key, text in translations().items() if text}

    assert len(in_use) > 300
    assert in_use - translated == set()
    assert translated - in_use == set()


def test_a_translation_keeps_its_placeholders():
    def placeholders(text):
        return set(re.findall(r"%\(\w+\)[sd]|%", text))

    assert [key for key, text in translations().items() if placeholders(key[1]) != placeholders(text)] == []


def test_no_text_is_translated_twice():
    entries = re.findall(r'^(?:msgctxt .*\n)?msgid .*(?:\n".*)*', CATALOG.read_text("utf-8"), re.MULTILINE)

    assert [entry for entry, times in Counter(entries).items() if times > 1] == []
