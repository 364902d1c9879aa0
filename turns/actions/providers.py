"""Register a provider, and choose the server's model. Each is tried before it is stored."""

import re
import time
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction

from policy.plumbing.waiting import Check
from turns.llm import errors, providers, transport
from turns.llm.providers import VERTEX_ADDRESS, Catalog, Model
from turns.llm.reply import Reply
from turns.llm.request import Request
from turns.llm.transport import Listed
from turns.models import ModelLimit, ModelProvider, ModelSettings
from turns.models.providers import MAX_CONTEXT_TOKENS, MIN_CONTEXT_TOKENS

Kind = ModelProvider.Kind

LISTING_SECONDS = 15
# A local server may have to load the model first.
ANSWER_SECONDS = 60
KEY_CHECK_SECONDS = 10
MAX_MODEL_CHARS = 100
NAMES_SHOWN = 8
# For a provider that lists none.
MODEL_TO_TRY = "claude-haiku-5-5"
CLOUD_ADDRESSES = {
    Kind.BEDROCK: "https://bedrock-runtime.us-east-1.amazonaws.com",
    Kind.VERTEX: "https://aiplatform.googleapis.com/v1/projects/PROJECT/locations/global",
}


def save_provider(provider: ModelProvider, model: str = "") -> list[str]:
    """Check it as `check_provider` does, store it, and return its models."""
    listed = _check(provider, model)
    try:
        with transaction.atomic():
            provider.save()
            # What was learnt may have been of another address, or of a server since restarted.
            ModelLimit.objects.filter(model__startswith=f"{provider.name}:").delete()
            ModelLimit.objects.bulk_create(
                ModelLimit(model=f"{provider.name}:{name}", context_tokens=tokens)
                for name, tokens in dict(listed).items()
                if tokens and MIN_CONTEXT_TOKENS <= tokens <= MAX_CONTEXT_TOKENS
            )
    except IntegrityError:
        raise ValidationError({"name": "Another provider has this name."}) from None
    return [f"{provider.name}:{one.name}" for one in listed]


def check_provider(provider: ModelProvider, model: str = "") -> list[str]:
    """Try its address, its key and, if one is given, a model. Return its models, in full names.

    A ValidationError names the field at fault: one of the provider's, or `model`.
    """
    return [f"{provider.name}:{one.name}" for one in _check(provider, model)]


def list_models(provider: ModelProvider) -> list[str]:
    """Return its models, in full names, with no request to any of them."""
    return [f"{provider.name}:{one.name}" for one in _usable(provider, _listing(provider))]


def change_provider(provider: ModelProvider, model: str = "", **fields: Any) -> None:
    """Set these fields of a new or a stored provider, and save it as `save_provider` does."""
    if not provider._state.adding:
        if fields.get("name", provider.name) != provider.name:
            raise ValidationError({"name": "Bots name their models by this, so it cannot change."})
        # Otherwise a key that nobody can read could be sent to a server of one's own.
        if provider.api_key and "api_key" not in fields and _moves(provider, fields):
            raise ValidationError({"api_key": "Give the key again for a new address."})
    for name, value in fields.items():
        setattr(provider, name, value)
    save_provider(provider, model)


def _moves(provider: ModelProvider, fields: dict[str, Any]) -> bool:
    old, new = provider.base_url, fields.get("base_url", provider.base_url).strip()
    if not (old or new):  # The address is then that of the kind's own service.
        return bool(fields.get("kind", provider.kind) != provider.kind)
    return bool(old.split("/")[:3] != new.split("/")[:3])


@transaction.atomic
def delete_provider(provider: ModelProvider) -> None:
    """Bots and a default that name it are left as they are, so that no context goes elsewhere."""
    stored, _ = ModelSettings.objects.select_for_update().get_or_create(id=1)
    deleted = {*stored.deleted_providers, provider.name.lower()}
    ModelSettings.change(deleted_providers=sorted(deleted))
    ModelLimit.objects.filter(model__startswith=f"{provider.name}:").delete()
    provider.delete()


def check_model(name: str, catalog: Catalog | None = None) -> None:
    """Raise a ValidationError, as `check_provider` does, unless the model answers."""
    _require_answer((catalog or providers.current()).model(name), [])


def set_default_model(name: str) -> None:
    """It outranks BOTSITE_MODEL. An empty name leaves the choice to that setting again."""
    if name := name.strip():
        if len(name) > MAX_MODEL_CHARS or not name.isprintable():
            limit = f"A model's name is one line of at most {MAX_MODEL_CHARS} characters."
            raise ValidationError({"model": limit})
        check_model(name)
    ModelSettings.change(default_model=name)


def _check(provider: ModelProvider, model: str) -> list[Listed]:
    _clean(provider)
    listed = _listing(provider)
    if name := model.strip().removeprefix(f"{provider.name}:"):
        _require_answer(Model(f"{provider.name}:{name}", provider, name), listed or [])
    else:
        _require_key(provider, listed)
    return _usable(provider, listed)


def _usable(provider: ModelProvider, listed: list[Listed] | None) -> list[Listed]:
    room = MAX_MODEL_CHARS - len(f"{provider.name}:")
    return [one for one in listed or [] if len(one.name) <= room and one.name.isprintable()]


def _clean(provider: ModelProvider) -> None:
    provider.api_key, url = provider.api_key.strip(), provider.base_url.strip().rstrip("/")
    url = re.sub(r"/(chat/completions|responses|messages)$", "", url)
    provider.base_url = url
    provider.full_clean(exclude=["id"], validate_constraints=False)
    namesakes = ModelProvider.objects.filter(name__iexact=provider.name).exclude(pk=provider.pk)
    if provider.pk and namesakes.exists():
        raise ValidationError({"name": "Another provider has this name."})
    is_vertex = provider.kind == Kind.VERTEX
    if (example := CLOUD_ADDRESSES.get(Kind(provider.kind))) and (
        not url or (is_vertex and not VERTEX_ADDRESS.fullmatch(url))
    ):
        raise ValidationError({"base_url": f"Give an address like {example}."})
    if url and not _is_address(url):
        advice = "Give an address like http://127.0.0.1:8080/v1, with no password or query in it."
        raise ValidationError({"base_url": advice})
    if not (url or provider.api_key):
        raise ValidationError(
            {"api_key": "Give a key, or the address of a server that needs none."}
        )
    is_json = is_vertex and provider.api_key.startswith("{")
    if not (is_json or re.fullmatch(r"[!-~]*", provider.api_key)):
        raise ValidationError({"api_key": "A key is printable ASCII with no spaces."})


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_host = parts.hostname and parts.port != 0
    except ValueError:
        return False
    has_more = re.search(r"[\s?#]", url) or "@" in parts.netloc or not url.isprintable()
    return parts.scheme in ("http", "https") and bool(has_host) and not has_more


def _listing(provider: ModelProvider) -> list[Listed] | None:
    """Return None for a server that answers, but not with a list."""
    speaks_openai = provider.kind in (Kind.OPENAI_CHAT, Kind.OPENAI_RESPONSES)
    try:
        return transport.list_models(provider, _within(LISTING_SECONDS)) or None
    except (errors.Unreachable, TimeoutError) as error:
        raise _unreachable(provider, error) from None
    except errors.ModelError:
        pass
    if speaks_openai and provider.pk and provider.base_url and not urlsplit(provider.base_url).path:
        # People give a local server's address as it prints it, without the /v1.
        provider.base_url += "/v1"
        return _listing(provider)
    return None


def _require_key(provider: ModelProvider, listed: list[Listed] | None) -> None:
    """Many servers list their models to anybody, so only a real request tries the key."""
    name = listed[0].name if listed else MODEL_TO_TRY
    try:
        _ask(Model(name, provider, name), KEY_CHECK_SECONDS)
        return
    except errors.KeyRefused as error:
        raise ValidationError({"api_key": str(error)}) from None
    except errors.Unreachable as error:
        raise _unreachable(provider, error) from None
    except (errors.NotFound, errors.Unreadable) as error:
        if not listed and not isinstance(error, errors.NoSuchModel):
            advice = f"No {provider.kind} server answers at {_address_of(provider)}."
            raise ValidationError({"base_url": f"{advice} {error}"}) from None
    except (errors.ModelError, TimeoutError):
        pass  # It was reached. The rest depends on the model.
    if not listed:
        _require_key_for_listing(provider)


def _require_key_for_listing(provider: ModelProvider) -> None:
    """Some servers look for the model before they look at the key, so a request proves nothing."""
    with suppress(errors.ModelError, TimeoutError):
        try:
            transport.list_models(provider, _within(LISTING_SECONDS))
        except errors.KeyRefused as error:
            advice = "If the key may not list models, name a model to try."
            raise ValidationError({"api_key": f"{error} {advice}"}) from None


def _require_answer(model: Model, listed: list[Listed]) -> None:
    try:
        _ask(model, ANSWER_SECONDS)
    except errors.Unreachable as error:
        raise _unreachable(model.provider, error) from None
    except (errors.NotFound, errors.Rejected) as error:
        names = ", ".join(one.name for one in listed[:NAMES_SHOWN])
        offer = f" The provider has {names}." if names else ""
        raise ValidationError({"model": f"{model.name}: {error}{offer}"}) from None
    except errors.AccountError as error:
        raise ValidationError({"api_key": str(error)}) from None
    except (errors.ModelError, TimeoutError) as error:
        advice = f"Check {_address_of(model.provider)}, or try later."
        raise ValidationError({"base_url": f"{error} {advice}"}) from None


def _ask(model: Model, seconds: int) -> None:
    request = Request.asking("Say OK.", max_tokens=16)
    transport.stream(model, request, Reply(model.name), _within(seconds))


def _within(seconds: int) -> Check:
    deadline = time.monotonic() + seconds

    def check() -> None:
        if time.monotonic() > deadline:
            raise TimeoutError(f"The provider did not answer within {seconds} seconds.")

    return check


def _unreachable(provider: ModelProvider, error: Exception) -> ValidationError:
    advice = f"Check the network and {_address_of(provider)}."
    return ValidationError({"base_url": f"{error} {advice}"})


def _address_of(provider: ModelProvider) -> str:
    if provider.pk is None:
        return f"{provider.name.upper()}_BASE_URL"
    return provider.base_url or "the provider's own address"
