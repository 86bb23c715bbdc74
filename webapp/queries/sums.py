"""A number of orders and their value. Currencies are never added together."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass(slots=True)
class Sums:
    orders: int = 0
    amounts: Counter[str] = field(default_factory=Counter)
    orders_in: Counter[str] = field(default_factory=Counter)

    def add(self, currency: str, orders: int, amount: int) -> None:
        self.orders += orders
        self.orders_in[currency] += orders
        self.amounts[currency] += amount

    def include(self, other: "Sums") -> None:
        for currency, amount in other.amounts.items():
            self.add(currency, other.orders_in[currency], amount)

    def by_currency(self, among: "Sums | None" = None) -> list[tuple[int, str]]:
        """The currency of most orders comes first: of these, or of a whole that they are shown in."""
        orders_in = (among or self).orders_in
        ranked = sorted(self.amounts, key=lambda currency: (-orders_in[currency], currency))
        return [(self.amounts[currency], currency) for currency in ranked]
