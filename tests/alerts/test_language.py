import pytest

from tests.support.waiting import eventually
from webapp.alerts import notices
from webapp.alerts.wording import Wording
from webapp.clock import MINUTE
from webapp.settings import BadSettings, load_settings
from webapp.store.tables.alerts import alert_channels
from webapp.workers import alerter


def test_an_alert_arrives_in_chinese(open_shop, receiver, monkeypatch):
    monkeypatch.setattr(alerter, "LOOK_EVERY_SECONDS", 0.05)
    monkeypatch.setattr(notices, "LULL", 0)
    receiver.answer = lambda request: 200
    shop = open_shop(alert_urls=f"json://127.0.0.1:{receiver.port}/", alert_language="zh")

    def is_enrolled():
        with shop.database.read() as tx:
            return tx.execute(alert_channels.select()).first()

    eventually(is_enrolled)
    shop.act(shop.place(number="A7"), "pay", 202, reference="short", amount=1)

    (message,) = eventually(receiver.accepted)
    assert message["title"] == "新增 1 个工单"
    assert message["message"].splitlines() == [
        "金额不符：1",
        "涉及金额：0.01 USD",
        "订单：A7",
        "详见“异常”页面。",
        "Orderwatch",
    ]


def test_a_trouble_and_its_all_clear_are_translated():
    wording = Wording("zh_Hans")

    assert wording.provider_down("wechat", "HTTP 503").title == "支付渠道 wechat 无响应"
    assert wording.shop_down("HTTP 503").title == "商城无响应"
    assert wording.shop_down("HTTP 503").all_clear == "商城已恢复响应"
    assert wording.all_clear(wording.closing_behind(MINUTE).all_clear)[:2] == ("关单积压已消除", "无需处理。")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("", "en"), ("en_GB", "en"), (" ZH ", "zh_Hans"), ("zh-CN", "zh_Hans"), ("zh_Hans", "zh_Hans")],
)
def test_the_language_is_read_as_people_write_it(typed, meant, tmp_path):
    assert load_settings({"ORDERWATCH_ALERT_LANGUAGE": typed}, tmp_path / "none").alert_language == meant


def test_a_language_that_we_lack_stops_start_up(tmp_path):
    with pytest.raises(BadSettings, match=r"ORDERWATCH_ALERT_LANGUAGE.*'en' or 'zh_Hans'"):
        load_settings({"ORDERWATCH_ALERT_LANGUAGE": "zh-TW"}, tmp_path / "none")
