from playwright.sync_api import expect

from tests.console import scenes
from tests.console.scenes import button, press


def test_unmatched_money_shows_its_reference_and_a_long_dialog_keeps_its_buttons_in_sight(visit, open_shop):
    shop = open_shop()
    scenes.unmatched_money(shop, "A1001-BANK-TRANSFER")
    page = visit(shop, "/stuck", viewport={"width": 390, "height": 400})
    dialog = page.get_by_role("dialog")

    press(page, "Attach")

    expect(dialog).to_contain_text("A1001-BANK-TRANSFER")
    assert dialog.evaluate("it => it.scrollHeight > it.clientHeight")
    expect(button(dialog, "Attach")).to_be_in_viewport(ratio=1)
