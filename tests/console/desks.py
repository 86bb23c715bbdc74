"""A signed-in person without a browser, who presses the buttons that a page really shows."""

import html
import re

from tests.support.browser import signed_in_client


class Desk:
    def __init__(self, shop, name="Ada", role="admin"):
        shop.add_user(name, role)
        self.url, self.client = shop.url, signed_in_client(shop.url, name)

    def read(self, path):
        answer = self.client.get(self.url + path)
        assert answer.status_code == 200, answer.text
        return html.unescape(answer.text)

    def every_order(self, path):
        page = self.read(path)
        following = re.search(r'href="([^"]+)" rel="next"', page)
        return re.findall(r'data-order="([^"]+)"', page) + (
            self.every_order(following[1]) if following else []
        )

    def buttons(self, path):
        found = re.findall(r'<button[^>]* data-(dialog|post)="([^"]+)">([^<]+)', self.read(path))
        return {label: (kind, url) for kind, url, label in reversed(found)}

    def press(self, path, label, **typed):
        return self.use(self.buttons(path)[label], **typed)

    def use(self, button, **typed):
        kind, url = button
        if kind == "dialog":
            return self.submit(self.read(url), **typed)
        return self.client.post(self.url + url, typed).json()

    def submit(self, dialog, **typed):
        url = re.search(r'action="([^"]+)"', dialog)[1]
        hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', dialog))
        return self.client.post(self.url + url, hidden | typed).json()
