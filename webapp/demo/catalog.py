"""What the simulated shop sells, and to whom."""

from random import Random
from typing import NamedTuple

from flask_babel import lazy_gettext


class Product(NamedTuple):
    sku: str
    name: str
    price: int
    currency: str


class Basket(NamedTuple):
    customer: str
    product: Product
    quantity: int = 1

    @property
    def amount(self) -> int:
        return self.product.price * self.quantity


PRODUCTS = {
    product.sku: product
    for product in (
        Product("TEAPOT", lazy_gettext("Clay teapot"), 268_00, "CNY"),
        Product("TEA", lazy_gettext("Green tea, 100 g"), 88_00, "CNY"),
        Product("NOTEBOOK", lazy_gettext("Linen notebook"), 36_00, "CNY"),
        Product("LAMP", lazy_gettext("Reading lamp"), 49_00, "USD"),
        Product("MUG", lazy_gettext("Stoneware mug"), 18_50, "USD"),
        Product("TOTE", lazy_gettext("Canvas bag"), 24_00, "USD"),
    )
}
FULL_SHELF = 400
# Only the tour sells these, so that other buyers cannot upset a scene.
LANTERN = Product("LANTERN", lazy_gettext("Hand-painted lantern"), 420_00, "CNY")
VASE = Product("VASE", lazy_gettext("Celadon vase"), 95_00, "USD")
TICKET = Product("TICKET", lazy_gettext("Lantern festival ticket"), 30_00, "CNY")
TICKETS = 1_000

_GIVEN = ("Alice", "Bob", "Carol", "Dev", "Erin", "Farid", "Grace", "Hugo", "Ines", "Jon", "Kim", "Lena")
_PLACEHOLDERS = ("张三", "李四", "王五", "赵六", "孙七", "周八", "吴九", "郑十")
_CUSTOMERS = {
    "USD": [f"{given} {family}" for given in _GIVEN for family in ("Example", "Sample", "Demo")],
    "CNY": [f"{name}（{note}）" for name in _PLACEHOLDERS for note in ("示例", "演示")],
}
_SHELF = list(PRODUCTS.values())


def any_basket(chance: Random) -> Basket:
    product = chance.choice(_SHELF)
    return Basket(chance.choice(_CUSTOMERS[product.currency]), product, chance.choice((1, 1, 1, 1, 2, 2, 3)))
