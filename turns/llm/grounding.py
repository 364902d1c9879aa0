"""The model that grounding is handed."""

from django.conf import settings

from guests.grounding.vision import Ask
from policy.plumbing.waiting import Check, never
from turns.llm.ask import ask, helper_for
from turns.llm.errors import AccountError
from turns.llm.request import Picture, Request
from turns.llm.transport import NO_KEY
from turns.models import Turn

# The reply is one line, but the model's thinking counts too.
REPLY_TOKENS = 8000
NO_VISION = (
    "The target has to be found in a picture, and this bot has no model that can see pictures. "
    "Staff can set BOTSITE_GROUNDING_MODEL to one."
)


def grounding_model(owner_id: int, turn: Turn | None = None, check: Check = never) -> Ask:
    def look(prompt: str, picture: bytes, media_type: str) -> str:
        model = helper_for(turn, settings.GROUNDING_MODEL, lambda model: model.has_vision)
        if not model:
            raise AccountError(NO_VISION if helper_for(turn, settings.GROUNDING_MODEL) else NO_KEY)
        request = Request.showing(Picture.of(picture, media_type), prompt, max_tokens=REPLY_TOKENS)
        # No retry: one target costs three inference calls at most.
        return ask(model, request, owner_id, turn, check, attempts=1).text

    return look
