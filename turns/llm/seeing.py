"""The model that grounding is handed."""

import base64

from django.conf import settings

from guests.grounding.vision import Ask
from policy.plumbing.waiting import Check, never
from turns.llm.ask import ask
from turns.models import Turn

# The reply is one line, but the model's thinking counts too.
REPLY_TOKENS = 8000


def grounding_model(owner_id: int, turn: Turn | None = None, check: Check = never) -> Ask:
    def look(prompt: str, picture: bytes, media_type: str) -> str:
        data = base64.b64encode(picture).decode()
        content = [
            {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}},
            {"type": "text", "text": prompt},
        ]
        request = {
            "model": settings.GROUNDING_MODEL,
            "max_tokens": REPLY_TOKENS,
            "messages": [{"role": "user", "content": content}],
        }
        # No retry: one target costs three inference calls at most.
        return ask(request, owner_id, turn, check, attempts=1).text

    return look
