"""From a model's name to its provider and its limits.

A process caches what staff have stored. Each model call checks the cache's version, in the
statement that reads the caps. Other callers use `current()`, which costs one query.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache
from urllib.parse import urlsplit

from django.conf import settings
from django.utils import timezone

from turns.models import Bot, ModelLimit, ModelProvider, ModelSettings, Price
from turns.models.providers import MAX_CONTEXT_TOKENS, MIN_CONTEXT_TOKENS

Kind = ModelProvider.Kind

ANTHROPIC = "anthropic"
OPENAI = "openai"
VERTEX_ADDRESS = re.compile(
    r"(?P<base_url>.+)/projects/(?P<project_id>[^/]+)/locations/(?P<region>[^/]+)"
)
LEARNT_FOR = timedelta(days=7)
# Below this window, a model is offered the core tools, and is stopped if it repeats itself.
SMALL_WINDOW_TOKENS = 32_000
# Ollama lists no window, and cuts a prompt that exceeds its default without saying so.
OLLAMA_PORT, OLLAMA_WINDOW_TOKENS = 11434, 4096


@dataclass(frozen=True)
class Model:
    # As bots, prices and usage name it.
    name: str
    provider: ModelProvider
    # As its provider names it.
    remote_name: str
    window_tokens: int | None = None
    max_reply_tokens: int | None = None
    provider_is_deleted: bool = False

    @property
    def is_configured(self) -> bool:
        """False also for one of Anthropic's, on a server that has no Anthropic key."""
        return not self.provider_is_deleted and _is_configured(self.provider)

    @property
    def is_small(self) -> bool:
        return self.window_tokens is not None and self.window_tokens < SMALL_WINDOW_TOKENS

    @property
    def has_vision(self) -> bool:
        vision = self.provider.vision
        return self.provider.kind != Kind.OPENAI_CHAT if vision is None else vision

    @property
    def timeout_seconds(self) -> float:
        return self.provider.timeout_seconds or float(settings.MODEL_TIMEOUT_SECONDS)

    @property
    def can_search(self) -> bool:
        return self.is_configured and self.provider.kind in (Kind.ANTHROPIC, Kind.VERTEX)


@dataclass(frozen=True)
class Catalog:
    """What staff have stored about models, as of one version."""

    version: str | None
    stored_default: str = ""
    # By name, in lower case.
    registered: dict[str, ModelProvider] = field(default_factory=dict)
    limits: dict[str, ModelLimit] = field(default_factory=dict)
    prices: dict[str, Price] = field(default_factory=dict)
    deleted: Sequence[str] = ()

    @property
    def default_model(self) -> str:
        return self.stored_default or str(settings.MODEL)

    def provider(self, name: str) -> ModelProvider | None:
        return self.registered.get(name.lower()) or _from_environment(name.lower())

    def model(self, name: str) -> Model:
        prefix, _, remote_name = name.partition(":")
        if not (remote_name and (provider := self.provider(prefix))):
            if remote_name and prefix.lower() in self.deleted:
                deleted = ModelProvider(id=None, name=prefix, kind=Kind.OPENAI_CHAT)
                return Model(name, deleted, remote_name, provider_is_deleted=True)
            provider, remote_name = self.provider(ANTHROPIC), name
        assert provider, "there is always one named anthropic"
        limit = self.limits.get(f"{provider.name}:{remote_name}")
        if limit and limit.expires_at and limit.expires_at < timezone.now():
            limit = None
        # Staff know better than a listing, but an overflow error is proof.
        proven = limit and (limit.expires_at or not provider.context_tokens)
        windows = [provider.context_tokens, limit.context_tokens if limit and proven else None]
        return Model(
            name,
            provider,
            remote_name,
            window_tokens=min(filter(None, windows), default=_assumed_window(provider)),
            max_reply_tokens=limit.reply_tokens if limit else None,
        )

    def model_of(self, bot: Bot) -> Model:
        """The model that each of the bot's turns starts with."""
        return self.model(bot.model or self.default_model)


def _assumed_window(provider: ModelProvider) -> int | None:
    """For a model that no listing named: one pulled since, or one of OPENAI_BASE_URL."""
    is_chat = provider.kind == Kind.OPENAI_CHAT
    is_ollama = is_chat and urlsplit(provider.base_url).netloc.endswith(f":{OLLAMA_PORT}")
    return OLLAMA_WINDOW_TOKENS if is_ollama else None


_cached: Catalog | None = None


def current() -> Catalog:
    return as_of(ModelSettings.objects.values_list("version", flat=True).first())


def cached() -> Catalog:
    """As of this process's last model call, with no query."""
    return _cached or current()


def as_of(version: str | None) -> Catalog:
    global _cached
    catalog = _cached
    if catalog is None or catalog.version != version:
        # Versions are random, so one that was rolled back is never asked for again.
        catalog = _cached = _load(version)
    return catalog


def _load(version: str | None) -> Catalog:
    # In this order, a provider that is deleted meanwhile is in at least one of the two.
    registered = {provider.name.lower(): provider for provider in ModelProvider.objects.all()}
    stored = ModelSettings.objects.first() or ModelSettings()
    return Catalog(
        version,
        stored.default_model,
        registered,
        {limit.model: limit for limit in ModelLimit.objects.all()},
        {price.model: price for price in Price.objects.all()},
        stored.deleted_providers,
    )


def has_model() -> bool:
    """Whether the server's default model has a provider."""
    catalog = current()
    return catalog.model(catalog.default_model).is_configured


def from_environment() -> list[ModelProvider]:
    """The providers that settings make. They are not stored, and a stored namesake wins."""
    made = (_from_environment(name) for name in (ANTHROPIC, OPENAI))
    return [provider for provider in made if provider and _is_configured(provider)]


def _is_configured(provider: ModelProvider) -> bool:
    return bool(provider.pk or provider.api_key or provider.name != ANTHROPIC)


def _from_environment(name: str) -> ModelProvider | None:
    if name == ANTHROPIC:
        return _unstored(name, Kind.ANTHROPIC, settings.MODEL_URL, settings.MODEL_KEY)
    if name == OPENAI and (settings.OPENAI_KEY or settings.OPENAI_URL):
        # OpenAI's newer models refuse tools with reasoning on Chat Completions.
        is_openai = urlsplit(settings.OPENAI_URL).hostname in (None, "api.openai.com")
        kind = Kind.OPENAI_RESPONSES if is_openai else Kind.OPENAI_CHAT
        return _unstored(name, kind, settings.OPENAI_URL, settings.OPENAI_KEY)
    return None


@cache
def _unstored(name: str, kind: str, base_url: str, api_key: str) -> ModelProvider:
    return ModelProvider(id=None, name=name, kind=kind, base_url=base_url, api_key=api_key)


def learn(model: Model, *, window_tokens: int = 0, reply_tokens: int = 0) -> Model:
    """Store a limit that the model's server named in an error. Return the model with it."""
    learnt = {
        "context_tokens": model.window_tokens,
        "reply_tokens": reply_tokens or model.max_reply_tokens,
        "expires_at": timezone.now() + LEARNT_FOR,
    }
    if window_tokens:
        learnt["context_tokens"] = min(max(window_tokens, MIN_CONTEXT_TOKENS), MAX_CONTEXT_TOKENS)
    key = f"{model.provider.name}:{model.remote_name}"
    ModelLimit.objects.update_or_create(model=key, defaults=learnt)
    return current().model(model.name)
