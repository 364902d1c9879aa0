"""What grounding is told of a screen, and what it answers."""

from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, WithJsonSchema

from guests.agent.desktop.boxes import Box

Pixels = Annotated[int, Field(ge=-(2**20), le=2**20)]
Text = Annotated[str, Field(max_length=1000)]
# OpenAPI 3.0 has no null type.
MaybeInt = Annotated[int | None, WithJsonSchema({"type": "integer", "nullable": True})]

MAX_CONTROLS = 10_000
MAX_TARGET = 1000


class Purpose(StrEnum):
    CLICK = "click"
    # A field is meant, if the sentence leaves that open.
    TYPE = "type"
    # To scroll or to drop, where the middle of a whole list or panel will do.
    POINT = "point"


class Control(BaseModel):
    """A node of the accessibility tree, and the part of it that is in view."""

    role: Text = Field(description="As AT-SPI or ARIA names it.")
    x: Pixels
    y: Pixels
    width: Pixels
    height: Pixels
    name: Text = ""
    label: Text = ""
    hint: Text = Field("", description="Its placeholder or tooltip.")
    value: Text = ""
    level: int = Field(0, description="A heading's level.")
    states: list[Text] = Field([], description="Such as checked, disabled or covered.")
    parent: MaybeInt = Field(None, description="The index of an earlier control.")
    id: Text = ""

    @property
    def box(self) -> Box:
        return Box(self.x, self.y, self.width, self.height)


def _parents_come_first(controls: list[Control]) -> list[Control]:
    for index, control in enumerate(controls):
        if control.parent is not None and not 0 <= control.parent < index:
            raise ValueError(f"the parent of control {index} must be an earlier control")
    return controls


Controls = Annotated[
    list[Control], Field(max_length=MAX_CONTROLS), AfterValidator(_parents_come_first)
]


class Grounding(BaseModel):
    found: bool
    x: MaybeInt = None
    y: MaybeInt = None
    method: str = Field("", description="The step that answered or refused: tree, vision or zoom.")
    attempts: int = Field(0, description="How many inference calls were made.")
    reason: str = Field("", description="Why nothing was found.")
