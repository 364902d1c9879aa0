import pkgutil
from importlib import import_module

from django.apps import AppConfig
from django.db.models.signals import post_migrate

# Modules that listen to signals.
RECEIVERS = (
    "receivers",
    "actions.colleagues",
    "routines.changes",
    "routines.runs",
    "skills.packages",
)


class TurnsConfig(AppConfig):
    name = "turns"
    verbose_name = "Bots and their work"

    def ready(self) -> None:
        post_migrate.connect(import_module("turns.models.search_index").install, sender=self)
        for module in RECEIVERS:
            import_module(f"turns.{module}")
        # Importing a tool's module declares its tools.
        for tools in pkgutil.iter_modules([f"{self.path}/tools"]):
            import_module(f"turns.tools.{tools.name}")
