from django.apps import apps
from django.conf import settings
from django.conf.urls.static import static
from django.urls import include, path
from django.views.generic import ListView
from oscar.apps.catalogue.models import Product

from shop.payments import notify

# Oscar's own list of products is empty without a search engine.
catalogue = ListView.as_view(
    model=Product, template_name="oscar/catalogue/browse.html", context_object_name="products", paginate_by=20
)

urlpatterns = [
    path("catalogue/", catalogue),
    path("notify/", notify),
    path("i18n/", include("django.conf.urls.i18n")),
    path("", include(apps.get_app_config("oscar").urls[0])),
    *static(settings.MEDIA_URL, document_root=settings.MEDIA_ROOT),
]

if apps.is_installed("orderwatch_glue"):
    from orderwatch_glue.handler import webhook

    urlpatterns += [path("orderwatch/", webhook)]
