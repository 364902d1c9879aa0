"""What a turn's requests start with: the model, the system prompt and the tools."""

from typing import NamedTuple

from turns.calls import registry
from turns.context import request, transcript
from turns.context.limits import Limits
from turns.llm.providers import Model
from turns.models import Context, Turn


class Prompt(NamedTuple):
    model: Model
    # The names of the tools that it offers.
    tools: list[str]
    preamble: str

    @property
    def limits(self) -> Limits:
        return Limits.of(self.model, self.preamble)


def build(turn: Turn, model: Model) -> Prompt:
    """It is called when a turn opens, when it falls back, and when a window has been learnt."""
    tools = registry.offered(turn)
    preamble = request.preamble(turn, [tool.definition for tool in tools])
    return Prompt(model, [tool.name for tool in tools], preamble)


def apply(context: Context, prompt: Prompt) -> None:
    """Call it inside a transition, which also stores `prompt.tools` with the turn."""
    if (prompt.model.name, prompt.preamble) != (context.model, context.preamble):
        context.model, context.preamble = prompt.model.name, prompt.preamble
        context.save(update_fields=["model", "preamble"])
        transcript.strip_reasoning(context.pk)
