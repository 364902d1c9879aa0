"""Try every provider and model that this server could use."""

from collections.abc import Callable
from functools import partial

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import Error

from turns.actions.providers import check_model, check_provider
from turns.llm import providers
from turns.models import Bot

NO_MODEL = (
    "No model is connected. Give a key or a local server's address under Models in the console, "
    "or set ANTHROPIC_API_KEY."
)
MAX_BOT_MODELS = 20


def try_models() -> tuple[str, list[str], list[str]]:
    """Return the default model, the faults of the server's own choices, and those of bots'."""
    try:
        catalog = providers.current()
        chosen = list(Bot.objects.filter(scripted=False).values_list("model", "fallback_models"))
    except Error:  # The database has a check of its own, and the settings can still be tried.
        catalog, chosen = providers.Catalog(version=None), []
    default = catalog.default_model
    # A helper or grounding model with no provider is replaced by one that the server has.
    aides = settings.HELPER_MODEL, settings.GROUNDING_MODEL
    configured = [name for name in aides if catalog.model(name).is_configured]
    servers = dict.fromkeys([default, *settings.FALLBACK_MODELS, *configured])
    bots = {name for model, others in chosen for name in (model, *others) if name} - servers.keys()

    faults = []
    if not catalog.model(default).is_configured:
        faults.append(NO_MODEL)
        del servers[default]
    for provider in catalog.registered.values():
        faults += _fault(f"The provider {provider.name}", partial(check_provider, provider))
    for name in servers:
        faults += _fault(name, partial(check_model, name, catalog))
    warnings = []
    for name in sorted(bots)[:MAX_BOT_MODELS]:
        warnings += _fault(f"A bot's model, {name}", partial(check_model, name, catalog))
    return default, faults, warnings


def _fault(subject: str, attempt: Callable[[], object]) -> list[str]:
    try:
        attempt()
    except ValidationError as error:
        return [f"{subject}: {' '.join(error.messages).removeprefix(f'{subject}: ')}"]
    return []
