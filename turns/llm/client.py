"""Stream one request through the Anthropic SDK."""

import asyncio
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any

import anthropic
import httpx2
from django.conf import settings

from policy.plumbing import loop
from policy.plumbing.waiting import Check
from turns.base.text import clip, storable
from turns.llm.errors import AccountError, BadSignature, ModelError, Rejected, TooLong, Unavailable
from turns.llm.replies import Reply

# The API pings while a model thinks, so this much silence means that the connection is dead.
TIMEOUT = httpx2.Timeout(180, connect=10)
WORKSPACE_HEADER = "anthropic-workspace-id"
NO_KEY = "This server has no model key. Set ANTHROPIC_API_KEY and restart it."
ADVICE = {
    401: "The model's provider refused the key. Check ANTHROPIC_API_KEY.",
    402: "The model's provider wants payment. Check the account's billing.",
    403: "The key may not use this model. Check ANTHROPIC_API_KEY and the model's name.",
    404: "The model was not found. Check its name, and ANTHROPIC_BASE_URL if you set it.",
}
# Faults of the account, which come with any status. No retry and no other request will mend them.
ACCOUNT_FAULTS = {
    "spend_limit_reached": "The provider's own spending limit was reached.",
    "API usage limits": "The provider's own spending limit was reached.",
    "credit balance": ADVICE[402],
    "organization_on_hold": "The provider has put the account on hold.",
    "cmek_key_disabled": "The account's own encryption key is disabled.",
    WORKSPACE_HEADER: "The key needs a workspace. Check ANTHROPIC_WORKSPACE_ID.",
}
# An error inside a stream comes with status 200, so its type has to say what it is.
STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
}


def stream(body: bytes, reply: Reply, check: Check) -> None:
    """Fill in `reply`. The request runs on an event loop so that `check` can cut it off."""
    if not settings.MODEL_KEY:
        raise AccountError(NO_KEY)
    loop.run(_stream(body, reply), check)


@cache
def _client(
    _: asyncio.AbstractEventLoop, key: str, url: str, workspace: str
) -> anthropic.AsyncAnthropic:
    # The SDK's own retries would hold a worker, for as long as any `retry-after` says.
    return anthropic.AsyncAnthropic(
        api_key=key,
        base_url=url or "https://api.anthropic.com",
        default_headers={WORKSPACE_HEADER: workspace} if workspace else None,
        max_retries=0,
        timeout=TIMEOUT,
        http_client=anthropic.DefaultAsyncHttpxClient(limits=httpx2.Limits(max_connections=None)),
    )


async def _stream(body: bytes, reply: Reply) -> None:
    account = settings.MODEL_KEY, settings.MODEL_URL, settings.MODEL_WORKSPACE
    client = _client(asyncio.get_running_loop(), *account)
    try:
        # `messages.stream` would walk the whole transcript on every round to transform it.
        events: Any = await client.post(
            "/v1/messages",
            cast_to=object,
            content=body,
            stream=True,
            stream_cls=anthropic.AsyncStream[object],
        )
        async with events:
            async for event in events:
                reply.take(event)
        if reply.stop_reason is None:
            raise Unavailable("The model's reply broke off before its end.")
        reply.finish()
    except anthropic.APIStatusError as error:
        raise _explain(error) from error
    except (anthropic.APIConnectionError, httpx2.RequestError) as error:
        cause = error.__cause__ or error
        raise Unavailable(f"The model could not be reached ({type(cause).__name__}).") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Unavailable("The model's reply could not be understood.") from error


def _explain(error: anthropic.APIStatusError) -> ModelError:
    fault = error.body.get("error") if isinstance(error.body, dict) else None
    fault = fault if isinstance(fault, dict) else {"message": error.message}
    said = clip(storable(str(fault.get("message"))).replace(settings.MODEL_KEY, "[key]"), 400)
    status = error.status_code
    if status == 200:
        status = STATUS_OF_TYPE.get(str(fault.get("type")), 529)
    signs = (advice for sign, advice in ACCOUNT_FAULTS.items() if sign in str(error.body))
    if advice := next(signs, ADVICE.get(status)):
        return AccountError(f"{advice} ({status}: {said})")
    if status in (408, 409, 429) or status >= 500:
        message = f"The model is unavailable ({status}: {said})."
        return Unavailable(message, _retry_after_seconds(error.response.headers))
    if status == 413 or "prompt is too long" in said:
        return TooLong(f"The context is too long for the model ({said}).")
    kind = BadSignature if "signature" in said or "`thinking`" in said else Rejected
    return kind(f"The model's provider rejected the request ({status}: {said}).")


def _retry_after_seconds(headers: httpx2.Headers) -> float:
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0, float(value))
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    return 0
