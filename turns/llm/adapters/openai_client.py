"""Requests through the OpenAI SDK, for both of its protocols."""

import asyncio
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import httpx2
import openai

from turns.llm.adapters import faults
from turns.llm.adapters.base import Json, timeout_of
from turns.llm.providers import Model
from turns.models import ModelProvider

MAX_EVENT_BYTES = 32 * 2**20


def _client_for(provider: ModelProvider) -> openai.AsyncOpenAI:
    return _client(asyncio.get_running_loop(), provider.base_url, provider.api_key)


@lru_cache(maxsize=32)
def _client(_: asyncio.AbstractEventLoop, url: str, key: str) -> openai.AsyncOpenAI:
    return openai.AsyncOpenAI(
        # Given no key, the SDK would send OPENAI_API_KEY to whatever server this is.
        api_key=key or "none",
        base_url=url or "https://api.openai.com/v1",
        max_retries=0,
        http_client=openai.DefaultAsyncHttpxClient(limits=httpx2.Limits(max_connections=None)),
    )


async def post(model: Model, path: str, body: bytes, take: Callable[[Json], None]) -> bool:
    """Hand each event to `take`. Return whether the server said that it had sent them all."""
    provider = model.provider

    def read(data: str | bytes) -> None:
        event = json.loads(data)
        if event.get("error") or event.get("type") == "error":
            raise faults.explain(provider, 200, event, response.headers)
        take(event)

    with _explained(provider):
        # The SDK's own stream hides the closing [DONE], which is all that some servers end with.
        response: Any = await _client_for(provider).post(
            path,
            cast_to=httpx2.Response,
            content=body,
            options={"timeout": timeout_of(model)},
            stream=True,
        )
        try:
            if "text/event-stream" not in response.headers.get("content-type", ""):
                read(await response.aread())
                return True
            done = False
            async for event in httpx2.EventSource(response, MAX_EVENT_BYTES):
                if event.data.strip() == "[DONE]":
                    done = True
                elif event.data.strip():
                    read(event.data)
            return done
        finally:
            await response.aclose()


async def listing(provider: ModelProvider) -> list[Json]:
    with _explained(provider):
        found: Any = await _client_for(provider).get("/models", cast_to=object)
    return list(found if isinstance(found, list) else found["data"] or [])


@contextmanager
def _explained(provider: ModelProvider) -> Iterator[None]:
    try:
        yield
    except openai.APIStatusError as error:
        body = error.body or error.message
        raise faults.explain(provider, error.status_code, body, error.response.headers) from error
    except (openai.APIConnectionError, httpx2.RequestError) as error:
        raise faults.lost_connection(error) from error
