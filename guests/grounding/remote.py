"""A grounding service that runs elsewhere."""

import base64
from urllib.parse import urlsplit

import httpx2
from django.conf import settings

from guests.agent.desktop.boxes import Box
from guests.errors import GuestError
from guests.grounding.controls import Control, Grounding, Purpose
from guests.grounding.pictures import open_png
from policy.plumbing import loop
from policy.plumbing.waiting import Check

# Time for three inference calls.
REPLY_SECONDS = 120
CONNECT_SECONDS = 10


def endpoint(url: str) -> str:
    """The setting may name the site, its API, or the route itself."""
    rest = {"": "/api/v1/ground/", "/api/v1": "/ground/"}.get(urlsplit(url).path.rstrip("/"))
    return url.rstrip("/") + rest if rest else url


def ground(
    target: str, controls: list[Control], png: bytes, purpose: Purpose, check: Check
) -> Grounding:
    token = settings.GROUNDING_TOKEN
    body = {
        "target": target,
        "screenshot": base64.b64encode(png).decode(),
        "controls": [c.model_dump(exclude={"id"}, exclude_defaults=True) for c in controls],
        "purpose": purpose,
    }

    async def exchange() -> httpx2.Response:
        # The operator chose this address, so the address guard has no say.
        timeout = httpx2.Timeout(REPLY_SECONDS, connect=CONNECT_SECONDS)
        async with httpx2.AsyncClient(timeout=timeout) as client:
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            return await client.post(endpoint(settings.GROUNDING_URL), json=body, headers=headers)

    try:
        reply = loop.run(exchange(), check)
        if not reply.is_success:
            raise GuestError(f"The grounding service answered with status {reply.status_code}.")
        found = Grounding.model_validate({k: v for k, v in reply.json().items() if v is not None})
    except httpx2.HTTPError as error:
        cause = str(error) or type(error).__name__
        raise GuestError(f"The grounding service cannot be reached: {cause}.") from error
    except (ValueError, AttributeError) as error:
        raise GuestError("The grounding service's reply could not be read.") from error
    screen = Box(0, 0, *open_png(png).size)
    if found.found and (found.x is None or found.y is None or not screen.holds((found.x, found.y))):
        raise GuestError("The grounding service gave no point on the screen.")
    return found
