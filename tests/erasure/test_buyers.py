import pytest

from webapp.erasure.buyers import Buyer
from webapp.orders.model import FullOrder

METADATA = {
    "address": {"city": "Leeds", "line1": "4 Mill Lane"},
    "lines": [{"name": "Mug"}],
    "cc": "x@example.org",
}


@pytest.mark.parametrize(
    ("customer", "typed", "left"),
    [
        ("Ann Lee <ann@example.com>", "ANN  LEE, ann@example.com", "[erased], [erased]"),
        ("Ann Lee", "Joann Lee and Ann Leeds", "Joann Lee and Ann Leeds"),
        ("Smith, John", "John rang about Smith, John", "John rang about [erased]"),
        ("王小明，+86 13812345678", "已联系王小明138-1234-5678", "已联系[erased]"),
        ("(.*", "Mug to 4 Mill Lane, Leeds; x@example.org", "Mug to [erased], Leeds; [erased]"),
    ],
)
def test_the_buyer_is_taken_out_of_a_text_and_other_people_are_not(customer, typed, left):
    order = FullOrder(1, "1", "closed", 1, "USD", 1, 0, 0, 0, customer=customer, metadata=METADATA)

    assert Buyer([order]).taken_out_of(typed).replace("[erased][erased]", "[erased]") == left
