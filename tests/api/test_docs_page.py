from playwright.sync_api import expect


def test_the_reference_works_with_no_internet_and_can_create_an_order(open_shop, visit):
    shop = open_shop()
    page = visit.signed_out()
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))

    policy = page.goto(f"{shop.url}/docs").headers["content-security-policy"]
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".modal-ux input").fill(shop.key)
    page.get_by_role("button", name="Apply credentials").click()
    page.locator(".close-modal").click()
    page.get_by_text("Create an order and hold its stock.").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()

    expect(page.locator(".live-responses-table tbody .response-col_status")).to_have_text("201")
    assert shop.order("WEB-1001")["status"] == "pending"
    assert "script-src 'self';" in policy
    assert [url for url in fetched if not url.startswith(shop.url)] == []
