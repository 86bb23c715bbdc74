"""A plain Oscar shop, for loopback only. The last block is all that Orderwatch adds."""

import os
from datetime import timedelta
from pathlib import Path

import oscar
from oscar.defaults import *  # noqa: F403

DATA = Path(os.environ.get("SHOP_DATA", Path(__file__).parents[1] / "data"))
MEDIA_ROOT = DATA / "media"
MEDIA_ROOT.mkdir(parents=True, exist_ok=True)

DEBUG = True
SECRET_KEY = "an example, not a secret"
SITE_ID = 1
TIME_ZONE = "UTC"
ROOT_URLCONF = "shop.urls"
STATIC_URL, MEDIA_URL = "/static/", "/media/"
EMAIL_BACKEND = "django.core.mail.backends.console.EmailBackend"
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"

# Oscar's dashboard reads an order and saves it whole. One writer at a time keeps that from undoing a payment.
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": DATA / "shop.db",
        "ATOMIC_REQUESTS": True,
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 60,
            "init_command": "PRAGMA journal_mode=WAL",
        },
    }
}
INSTALLED_APPS = [*oscar.INSTALLED_APPS, "sorl.thumbnail", "shop"]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "oscar.apps.basket.middleware.BasketMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "oscar.apps.search.context_processors.search_form",
                "oscar.apps.checkout.context_processors.checkout",
                "oscar.core.context_processors.metadata",
            ]
        },
    }
]
AUTHENTICATION_BACKENDS = ["oscar.apps.customer.auth_backends.EmailBackend"]
HAYSTACK_CONNECTIONS = {"default": {"ENGINE": "haystack.backends.simple_backend.SimpleEngine"}}
HAYSTACK_SIGNAL_PROCESSOR = "haystack.signals.BaseSignalProcessor"

OSCAR_DEFAULT_CURRENCY = "USD"
OSCAR_ALLOW_ANON_CHECKOUT = True
OSCAR_INITIAL_ORDER_STATUS = "Pending"
OSCAR_ORDER_STATUS_PIPELINE = {
    "Pending": ("Paid", "Cancelled"),
    "Paid": ("Shipped", "Cancelled"),
    "Shipped": (),
    "Cancelled": (),
}

if "WEBHOOK_SECRET" in os.environ:
    INSTALLED_APPS += ["orderwatch_glue"]
    ORDERWATCH_WEBHOOK_SECRET = os.environ["WEBHOOK_SECRET"]
    ORDERWATCH_API = os.environ.get("API", "http://127.0.0.1:8000/api/v1")
    ORDERWATCH_KEY = os.environ.get("KEY")  # without one, the shop only answers
    ORDERWATCH_TIME_TO_PAY = timedelta(seconds=float(os.environ.get("SECONDS_TO_PAY", 1800)))
