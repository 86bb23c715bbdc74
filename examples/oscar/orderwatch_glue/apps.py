from django.apps import AppConfig


class GlueConfig(AppConfig):
    name = "orderwatch_glue"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from . import reports  # noqa: F401 (connects its receivers)
