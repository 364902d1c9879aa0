import pkgutil
from importlib import import_module

from django.apps import AppConfig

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
        for module in RECEIVERS:
            import_module(f"turns.{module}")
        # Importing a tool's module declares its tools.
        for tools in pkgutil.iter_modules([f"{self.path}/tools"]):
            import_module(f"turns.tools.{tools.name}")
