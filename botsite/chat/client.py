"""The API, as the terminal client uses it."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import httpx2

Json = dict[str, Any]

# The server sends a keepalive well within this.
SILENCE_SECONDS = 60
LOST = "The bot was deleted or is no longer shared with you, or your token no longer works."


class Refused(Exception):
    """The server said no, or could not be reached. The text is for the person."""


class Client:
    def __init__(self, url: str, token: str) -> None:
        self.url = url.rstrip("/")
        self.http = httpx2.AsyncClient(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": f"Bearer {token}"},
            timeout=SILENCE_SECONDS,
            trust_env=httpx2.URL(url).host not in ("127.0.0.1", "localhost", "::1"),
        )

    async def ask(self, method: str, path: str, **options: Any) -> Any:
        try:
            response = await self.http.request(method, path, **options)
        except httpx2.RequestError:
            raise Refused(f"No server answers at {self.url}. Is `botsite up` running?") from None
        if not response.is_success:
            raise Refused(_reason(response))
        return response.json()

    async def listed(self, path: str, **query: Any) -> list[Json]:
        return list((await self.ask("GET", path, params=query))["results"])

    async def events(self, bot_id: str) -> AsyncIterator[tuple[str, Json]]:
        """Yield the bot's events, and `connected` or `disconnected` as the link changes."""
        headers: dict[str, str] = {}
        while True:
            with suppress(httpx2.RequestError):
                async with self.http.stream(
                    "GET", f"/events/?bot={bot_id}", headers=headers
                ) as sse:
                    if sse.status_code in (401, 404):
                        raise Refused(LOST)
                    if sse.status_code == 403:
                        await sse.aread()
                        raise Refused(_reason(sse))
                    if sse.is_success:
                        yield "connected", {}
                    fields: dict[str, str] = {}
                    async for line in sse.aiter_lines():
                        name, _, value = line.partition(": ")
                        fields[name] = value
                        if not line and "id" in fields:
                            headers["Last-Event-ID"] = fields.pop("id")
                        if not line and "data" in fields:
                            yield fields["event"], json.loads(fields.pop("data"))
            yield "disconnected", {}
            await asyncio.sleep(1)


def _reason(response: httpx2.Response) -> str:
    try:
        body = dict(response.json())
    except (ValueError, TypeError):
        return f"The server answered {response.status_code}."
    return " ".join(
        str(said) if field == "detail" else f"{field}: {' '.join(map(str, said))}"
        for field, said in body.items()
    )
