"""Seeded orders, as a shop would post them."""

from itertools import accumulate

SKUS = [f"SKU-{n:03}" for n in range(100)]
ON_HAND = 100_000_000
DAY_SECONDS = 86_400
_POPULARITY = list(accumulate(1 / rank**1.5 for rank in range(1, len(SKUS) + 1)))
GIVEN_NAMES = ("Ada", "Bo", "Chidi", "Dana", "Emre", "Fatima", "Goran", "Hana", "Ines", "Jun", "伟", "芳")
FAMILY_NAMES = ("Okafor", "Smith", "Garcia", "Wang", "Novak", "Sato", "Khan", "Müller", "Silva", "王", "李")


def simple(random, number):
    """The peers' work: one unit of one of 100 SKUs."""
    items = [{"sku": random.choice(SKUS), "quantity": 1}]
    return {"number": number, "amount": random.randrange(500, 50_000), "currency": "USD", "items": items}


def basket(random, number):
    """A named customer and up to six lines. The hottest SKU is in four orders out of five."""
    skus = sorted(set(random.choices(SKUS, cum_weights=_POPULARITY, k=random.randint(2, 6))))
    items = [{"sku": sku, "quantity": random.randint(1, 3)} for sku in skus]
    customer = f"{random.choice(GIVEN_NAMES)} {random.choice(FAMILY_NAMES)}"
    return simple(random, number) | {"items": items, "customer": customer}


def far_off(random):
    """A timeout that no benchmark lives to see, even in a store that was built, and aged, weeks ago."""
    return random.uniform(45, 85) * DAY_SECONDS
