from playwright.sync_api import expect

from tests.statements.helping import HEADINGS, checked, noon, refund_quietly, sell
from tests.support.browser import axe_violations, is_live


def test_a_lead_uploads_a_file_and_follows_a_difference_to_its_case(visit, open_shop):
    shop, at = open_shop(), noon(3)
    numbers = [sell(shop, at, amount=4990 + n, told=n > 0) for n in range(5)]
    refund_quietly(shop.gateway, numbers[4], 1000, at)
    lines = shop.gateway.statement(at.date()).decode().replace(",49.91,", ",59.91,").splitlines()
    lines = [line for line in lines if ",49.92," not in line] + [
        f"{at.isoformat()},payment,nobody,made-up,8.80,USD"
    ]
    checked(shop, HEADINGS.encode(), noon(5).date())
    page, faults = visit(shop, "/statements", role="lead"), []

    def upload(day):
        page.get_by_label("The day that it covers").fill(str(day))
        file = {"name": "day.csv", "mimeType": "text/csv", "buffer": "\n".join(lines).encode()}
        page.locator("input[type=file]").set_input_files(file)
        page.get_by_role("button", name="Upload", exact=True).click()

    page.get_by_role("button", name="Upload a statement").click()
    upload(noon(1).date())
    expect(page.locator("#dialog .form-error")).to_contain_text(f"The file has lines of {at.date()}")
    upload(at.date())
    expect(page.get_by_text("Stuck: 2")).to_be_visible()
    lines_page = page.url
    for url in (f"{lines_page}?show=all", f"{shop.url}/statements", f"{shop.url}/stuck"):
        page.goto(url)
        is_live(page)
        faults += axe_violations(page).items()
    page.get_by_role("link", name="made-up").click()
    is_live(page)
    page.locator("[data-found=only_theirs]", has_text="made-up").get_by_role("button", name="Dismiss").click()
    page.locator("#dialog").get_by_role("button", name="Dismiss").click()

    expect(page.get_by_text("Stuck: 1")).to_be_visible()
    assert faults == []
