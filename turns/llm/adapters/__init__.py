"""One adapter for each wire format. Nothing outside this package knows one."""

from importlib import import_module
from typing import cast

from turns.llm.adapters.base import Adapter
from turns.models import ModelProvider

Kind = ModelProvider.Kind

MODULES: dict[str, str] = {
    Kind.ANTHROPIC: "messages",
    Kind.BEDROCK: "messages",
    Kind.VERTEX: "messages",
    Kind.OPENAI_CHAT: "chat",
    Kind.OPENAI_RESPONSES: "responses",
}


def adapter_for(kind: str) -> Adapter:
    """Import it on first use: each SDK takes a second to import, and most processes need none."""
    return cast(Adapter, import_module(f"{__name__}.{MODULES[kind]}"))
