"""Chromium on the console: the `visit` fixture, and axe. Anything on the browser's console fails the test."""

import asyncio
import re
import selectors
from pathlib import Path
from unittest.mock import patch

import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from tests.support.programs import require
from tests.support.shops import PASSWORD

AXE = Path(__file__).parents[2] / "node_modules" / "axe-core" / "axe.min.js"
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]
PATIENCE_MS = 60_000  # it ends a hang; it times nothing
# A page that finds its server slow drops the socket and opens another, which Chromium remarks on.
STARTING_OVER = "WebSocket is closed before the connection is established"
# A test can click sooner than any person: before the script that serves the button has loaded.
NO_CLICKS_UNTIL_LOADED = """{
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("* { pointer-events: none !important }");
  document.adoptedStyleSheets.push(sheet);
  addEventListener("DOMContentLoaded", () => sheet.replaceSync(""));
}"""
# axe pauses between rules, and would judge text that is fading in, or a row that a frame has just removed.
AXE_ON_A_STILL_PAGE = """async () => {
  const later = setTimeout;
  document.getAnimations().forEach((animation) => animation.cancel());
  window.setTimeout = (step, ms) => ms ? later(step, ms) : queueMicrotask(step);
  try {
    return await axe.run({resultTypes: ["violations"], preload: false});
  } finally {
    window.setTimeout = later;
  }
}"""


def signed_in_client(url, name, password=PASSWORD):
    """A `requests` session, signed in, which sends the CSRF token as the console's script does."""
    client = requests.Session()
    client.trust_env = False
    form = {"username": name, "password": password, "csrf_token": csrf_token(client, f"{url}/login")}
    assert client.post(f"{url}/login", form, allow_redirects=False).status_code == 302
    client.headers["X-CSRFToken"] = csrf_token(client, f"{url}/orders")
    return client


def csrf_token(client, url):
    return re.search(r'name="csrf-token" content="([^"]+)"', client.get(url).text)[1]


def is_live(page):
    expect(page.locator("#connection")).to_have_attribute("data-state", "live")


def axe_violations(page):
    """Every rule that the page breaks, with the first elements that break it."""
    page.wait_for_load_state()
    page.evaluate(AXE.read_text())
    found = page.evaluate(AXE_ON_A_STILL_PAGE)["violations"]
    return {rule["id"]: [node["html"] for node in rule["nodes"][:3]] for rule in found}


@pytest.fixture(scope="module")
def chromium():
    """Not for the whole session: Playwright leaves an asyncio loop running, which other tests trip over."""
    path = require("chromium", "chromium")
    expect.set_options(timeout=PATIENCE_MS)
    # gevent's default selector keeps watching between calls, and would spin while a test waits.
    plain_loop = patch(
        "asyncio.new_event_loop", lambda: asyncio.SelectorEventLoop(selectors.SelectSelector())
    )
    with plain_loop, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield browser
        browser.close()


class Visits:
    def __init__(self, browser):
        self.browser = browser
        self.contexts = []
        self.complaints = []
        self.tolerated = [STARTING_OVER]  # texts that the test expects on the browser's console
        self._people = set()

    def __call__(self, shop, path="/", role="admin", name=None, **options):
        """A browser of its own on this page, signed in as `name` (default: the role), once it is live."""
        name = name or role
        if (shop.url, name) not in self._people:
            self._people.add((shop.url, name))
            shop.add_user(name, role)
        page = self.signed_out(**options)
        cookies = signed_in_client(shop.url, name).cookies
        page.context.add_cookies([{"name": c.name, "value": c.value, "url": shop.url} for c in cookies])
        page.goto(shop.url + path)
        is_live(page)
        return page

    def signed_out(self, **options):
        """`options` are those of Playwright's `new_context`."""
        defaults = {"viewport": {"width": 1440, "height": 900}, "locale": "en-US", "timezone_id": "UTC"}
        context = self.browser.new_context(**defaults | options)
        context.set_default_timeout(PATIENCE_MS)
        context.add_init_script(NO_CLICKS_UNTIL_LOADED)
        context.on(
            "console", lambda said: said.type in ("error", "warning") and self.complaints.append(said.text)
        )
        context.on("weberror", lambda error: self.complaints.append(str(error.error)))
        self.contexts.append(context)
        return context.new_page()


@pytest.fixture
def visit(chromium, open_shop):
    """It depends on `open_shop` so that the browsers close before the shops do."""
    visits = Visits(chromium)
    yield visits
    unexpected = [text for text in visits.complaints if not any(part in text for part in visits.tolerated)]
    for context in visits.contexts:
        context.close()
    assert unexpected == []
