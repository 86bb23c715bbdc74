from django.core.management.base import BaseCommand
from oscar.apps.address.models import Country
from oscar.apps.catalogue.models import ProductClass
from oscar.apps.partner.models import Partner

PRODUCTS = [("Teapot", "TEAPOT", "19.99", 100), ("Signed print", "PRINT", "120.00", 1)]


class Command(BaseCommand):
    help = "Gives a new shop two products, and a country to ship to."

    def handle(self, **_: object) -> None:
        Country.objects.get_or_create(
            iso_3166_1_a2="US", printable_name="United States", is_shipping_country=True
        )
        goods, _ = ProductClass.objects.get_or_create(name="Goods")
        partner, _ = Partner.objects.get_or_create(name="Warehouse")
        for title, sku, price, count in PRODUCTS:
            product, _ = goods.products.get_or_create(title=title)
            product.stockrecords.get_or_create(
                partner=partner, partner_sku=sku, defaults={"price": price, "num_in_stock": count}
            )
