from django.views.generic import ListView
from oscar.apps.catalogue.models import Product


class Catalogue(ListView):
    """Oscar's own list of products is empty without a search engine."""

    template_name = "oscar/catalogue/browse.html"
    context_object_name = "products"
    paginate_by = 20

    def get_queryset(self) -> list[dict]:
        return [{"object": product} for product in Product.objects.browsable()]  # shaped as search results
