"""No admin undoes another's pause unawares."""

from playwright.sync_api import expect

from tests.console.desks import Desk
from tests.console.pairs import hidden_fields
from tests.console.scenes import press

BEGIN, END = "/admin/pause/begin", "/admin/pause/end"


def test_an_old_dialog_does_not_shorten_or_end_a_colleagues_pause(visit, open_shop):
    shop = open_shop()
    ada, bo = Desk(shop), visit(shop, "/admin/pause", name="Bo")
    dialog = bo.get_by_role("dialog")

    for button, minutes in (("Pause closing", 1440), ("Resume closing", 240)):
        press(bo.locator("#switch"), button)
        expect(dialog.locator("[type=submit]")).to_be_visible()
        assert ada.use(("dialog", BEGIN), minutes=minutes, reason="Bank works")["ok"]
        adas = hidden_fields(ada.read(END))

        dialog.locator("[type=submit]").click()
        expect(dialog.get_by_role("alert")).to_contain_text("the pause has changed. Paused by Ada until")
        expect(dialog.get_by_role("alert")).to_contain_text("Bank works")
        expect(dialog).not_to_contain_text("Paused by Bo")
        assert hidden_fields(ada.read(END)) == adas

        dialog.locator("[type=submit]").click()
        expect(dialog).to_be_hidden()
        assert hidden_fields(ada.read(END)) != adas

    again, resumed = (ada.client.post(shop.url + to, [*adas, ("minutes", 15)]).json() for to in (BEGIN, END))
    assert not again["ok"] and again["message"].endswith("has changed. Automatic closing is on.")
    assert resumed["message"] == "Automatic closing is on. Nothing has changed."
