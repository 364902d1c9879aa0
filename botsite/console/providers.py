"""Staff's page for model providers, which is also where a new server gets its first model."""

import json

from django.core.exceptions import PermissionDenied, ValidationError
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.urls import path

from botsite.console.pages import Visit, page, signed_in
from turns.actions.providers import list_models
from turns.llm import providers
from turns.models import ModelProvider

Kind = ModelProvider.Kind

# Services that need only a key. Each one's name, in lower case, is its provider's.
SERVICES = {
    "Anthropic": (Kind.ANTHROPIC, ""),
    "OpenAI": (Kind.OPENAI_RESPONSES, ""),
    "OpenRouter": (Kind.OPENAI_CHAT, "https://openrouter.ai/api/v1"),
    "Gemini": (Kind.OPENAI_CHAT, "https://generativelanguage.googleapis.com/v1beta/openai"),
    "DeepSeek": (Kind.OPENAI_CHAT, "https://api.deepseek.com/v1"),
}


@signed_in
def models(request: Visit) -> HttpResponse:
    if not request.user.is_staff:
        raise PermissionDenied
    catalog = providers.current()
    from_settings = [
        one for one in providers.from_environment() if one.name not in catalog.registered
    ]
    listed = [*sorted(catalog.registered.values(), key=str), *from_settings]
    default = catalog.model(catalog.default_model)
    asked_for = [one for one in listed if request.GET.get("choose") in (one.name, str(one.pk))]
    local_names = (f"local{number or ''}" for number in range(len(listed) + 1))
    return page(
        request,
        "models",
        providers=listed,
        default=default,
        choosing=asked_for or ([] if default.is_configured else listed),
        services={
            label: json.dumps({"name": label.lower(), "kind": kind, "base_url": url})
            for label, (kind, url) in SERVICES.items()
            if label.lower() not in catalog.registered
        },
        local_name=next(name for name in local_names if name not in catalog.registered),
        kinds=Kind.choices,
    )


@signed_in
def choice(request: Visit, name: str) -> HttpResponse:
    """The form that picks a default model. It loads by itself, since it waits for the provider."""
    if not request.user.is_staff:
        raise PermissionDenied
    catalog = providers.current()
    if not (provider := catalog.provider(name)):
        raise Http404
    try:
        names, fault = list_models(provider), ""
    except ValidationError as error:
        names, fault = [], " ".join(error.messages)
    default = catalog.model(catalog.default_model)
    context = {
        "provider": provider,
        "names": names,
        "fault": fault,
        "chosen": f"{default.provider.name}:{default.remote_name}",
        "has_bot": request.user.bots.filter(scripted=False).exists(),
    }
    return render(request, "console/parts/model_choice.html", context)


urlpatterns = [
    path("", models, name="models"),
    path("<name>/choice/", choice, name="model-choice"),
]
