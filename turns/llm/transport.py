"""Send one request through its provider's adapter. Nothing here is capped or metered."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from policy.plumbing import loop
from policy.plumbing.waiting import Check
from turns.llm.adapters import adapter_for
from turns.llm.adapters.base import Json, Looping, count, restore_names
from turns.llm.errors import AccountError, Unavailable, Unreadable
from turns.llm.providers import OLLAMA_WINDOW_TOKENS, Model
from turns.llm.reply import Reply
from turns.llm.request import Request
from turns.models import ModelProvider

NO_KEY = (
    "This server has no model key. Staff can add a provider under Models in the console, "
    "with no restart. ANTHROPIC_API_KEY works too."
)
# A cancel ends the turn at once. This is only how soon its request is then cut off.
CHECK_SECONDS = 1
# Where Anthropic, vLLM, OpenRouter and llama.cpp put a model's window in their listings.
WINDOW_PATHS = ("max_input_tokens",), ("max_model_len",), ("context_length",), ("meta", "n_ctx")
# How Ollama's listing shows itself, at any address.
OLLAMA_OWNER = "library"


class Listed(NamedTuple):
    name: str
    window_tokens: int | None


def stream(model: Model, request: Request, reply: Reply, check: Check) -> None:
    """Fill in `reply`. The request runs on an event loop so that `check` can cut it off."""
    if model.provider_is_deleted:
        gone = f"The provider {model.provider} has been deleted, so {model.name} cannot be asked."
        raise AccountError(f"{gone} Choose another model, or have staff add the provider again.")
    if not model.is_configured:
        unknown, colon, _ = model.name.partition(":")
        hint = f"No provider is named {unknown}, so {model.name} is taken for Anthropic's. "
        raise AccountError(hint + NO_KEY if colon else NO_KEY)
    adapter = adapter_for(model.provider.kind)
    body = adapter.body(model, request)
    with suppress(Looping), _understood():
        loop.run(adapter.stream(model, body, reply), check, CHECK_SECONDS)
    if reply.stop is None:
        kind = Unavailable if reply.started else Unreadable
        raise kind("The model's reply broke off before its end.")
    restore_names(reply, request)
    reply.finish(request.entries)


def list_models(provider: ModelProvider, check: Check) -> list[Listed]:
    with _understood():
        found = loop.run(adapter_for(provider.kind).listing(provider), check)
        # Gemini lists its models as `models/NAME`, and takes either spelling.
        return [Listed(one["id"].removeprefix("models/"), _window_in(one)) for one in found]


def _window_in(listed: Json) -> int | None:
    assumed = OLLAMA_WINDOW_TOKENS if listed.get("owned_by") == OLLAMA_OWNER else None
    return next(filter(None, (count(listed, *path) for path in WINDOW_PATHS)), assumed)


@contextmanager
def _understood() -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Unreadable("The model's reply could not be understood.") from error
