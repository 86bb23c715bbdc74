from django.apps import apps
from django.conf import settings
from django.conf.urls.static import static
from django.urls import include, path

from shop.catalogue import Catalogue
from shop.payments import notify

urlpatterns = [
    path("catalogue/", Catalogue.as_view()),
    path("notify/", notify),
    path("i18n/", include("django.conf.urls.i18n")),
    path("", include(apps.get_app_config("oscar").urls[0])),
    *static(settings.MEDIA_URL, document_root=settings.MEDIA_ROOT),
]

if apps.is_installed("orderwatch_glue"):
    from orderwatch_glue.handler import webhook

    urlpatterns += [path("orderwatch/", webhook)]
