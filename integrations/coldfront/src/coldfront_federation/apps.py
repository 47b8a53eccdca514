from django.apps import AppConfig


class FederationConfig(AppConfig):
    name = "coldfront_federation"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from . import approval, signals  # noqa: F401
        from .conf import sites

        # A mistyped option stops ColdFront's start, rather than each of its pages.
        sites()
