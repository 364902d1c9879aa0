from importlib import import_module

from django.apps import AppConfig


class BotsiteConfig(AppConfig):
    name = "botsite"

    def ready(self) -> None:
        # Every process publishes tasks, and the lower packages find the app as Celery's default.
        import_module("botsite.celery")
        import_module("botsite.users")
        import_module("botsite.sign_on.groups")
