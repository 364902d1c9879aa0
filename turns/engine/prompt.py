"""What a turn's requests start with: the model, the system prompt and the tools."""

from collections.abc import Sequence
from typing import NamedTuple

from turns.calls import loading, registry
from turns.context import request, transcript
from turns.context.limits import Limits
from turns.llm.providers import Model
from turns.models import Context, Turn


class Prompt(NamedTuple):
    model: Model
    # The names of the tools that the turn may call, and of those that the preamble describes.
    tools: list[str]
    described: list[str]
    preamble: str

    @property
    def limits(self) -> Limits:
        return Limits.of(self.model, self.preamble)


def build(turn: Turn, model: Model, load: Sequence[str] = ()) -> Prompt:
    """It is called when a turn opens, falls back, learns a window, or loads tools by name."""
    tools = registry.offered(turn)
    if load:  # The turn keeps the tools that it has.
        tools = [tool for tool in tools if tool.name in turn.tools]
    loaded = loading.loaded_in(turn.context.preamble if turn.context else "")
    shown = loading.described(tools, [*loaded, *load], model)
    preamble = request.preamble(turn, [tool.definition for tool in shown])
    return Prompt(model, [tool.name for tool in tools], [tool.name for tool in shown], preamble)


def apply(context: Context, prompt: Prompt) -> None:
    """Call it inside a transition, which also stores `prompt.tools` with the turn."""
    if (prompt.model.name, prompt.preamble) != (context.model, context.preamble):
        context.model, context.preamble = prompt.model.name, prompt.preamble
        context.save(update_fields=["model", "preamble"])
        transcript.strip_reasoning(context.pk)
