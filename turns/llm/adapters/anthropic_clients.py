"""The Anthropic SDK's client for each kind of provider that speaks the Messages API."""

import asyncio
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib import import_module
from typing import Any

import anthropic
import httpx2
from django.conf import settings

from turns.llm.adapters import faults
from turns.llm.errors import AccountError, KeyRefused, Unavailable
from turns.llm.providers import VERTEX_ADDRESS
from turns.models import ModelProvider

Kind = ModelProvider.Kind

AWS_REGION = re.compile(r"\b[a-z]{2}(-[a-z]+)+-\d\b")
AWS_KEY_PAIR = re.compile(r"([A-Z0-9]{16,}):([^:]+)(?::(.+))?")
GOOGLE_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


def client_for(provider: ModelProvider) -> Any:
    workspace = settings.MODEL_WORKSPACE if provider.pk is None else ""
    account = provider.kind, provider.base_url, provider.api_key, workspace
    return _client(asyncio.get_running_loop(), *account)


def rewrites_body(provider: ModelProvider) -> bool:
    """These clients move the model's name into the URL, so they need the body parsed."""
    return provider.kind == Kind.VERTEX or _is_invoke_model(provider.kind, provider.base_url)


def _is_invoke_model(kind: str, url: str) -> bool:
    return kind == Kind.BEDROCK and "bedrock-runtime" in url


@lru_cache(maxsize=32)
def _client(_: asyncio.AbstractEventLoop, kind: str, url: str, key: str, workspace: str) -> Any:
    common: dict[str, Any] = {
        # The SDK's own retries would hold a worker, for as long as any `retry-after` says.
        "max_retries": 0,
        "http_client": anthropic.DefaultAsyncHttpxClient(
            limits=httpx2.Limits(max_connections=None)
        ),
    }
    if kind == Kind.VERTEX:
        return anthropic.AsyncAnthropicVertex(**_google_account(url, key), **common)
    if _is_invoke_model(kind, url):
        return anthropic.AsyncAnthropicBedrock(**_aws_account(url, key), **common)
    if kind == Kind.BEDROCK:
        return anthropic.AsyncAnthropicBedrockMantle(**_aws_account(url, key), **common)
    return anthropic.AsyncAnthropic(
        # Given no key, the SDK would send this machine's own to whatever server this is.
        api_key=key or "none",
        base_url=url.rstrip("/").removesuffix("/v1") or "https://api.anthropic.com",
        default_headers={faults.WORKSPACE_HEADER: workspace} if workspace else None,
        **common,
    )


def _aws_account(url: str, key: str) -> dict[str, Any]:
    region = AWS_REGION.search(url)
    account = {"base_url": url, "aws_region": region[0] if region else "us-east-1"}
    if pair := AWS_KEY_PAIR.fullmatch(key):
        names = "aws_access_key", "aws_secret_key", "aws_session_token"
        return account | dict(zip(names, pair.groups(), strict=True))
    return account | {"api_key": key or None}


def _google_account(url: str, key: str) -> dict[str, Any]:
    address = VERTEX_ADDRESS.fullmatch(url)
    if not address:
        raise AccountError("A Vertex address ends with /projects/PROJECT/locations/REGION.")
    if not key.startswith("{"):
        return address.groupdict() | {"access_token": key or None}
    credentials = import_module("google.oauth2.service_account").Credentials
    try:
        account = credentials.from_service_account_info(json.loads(key), scopes=[GOOGLE_SCOPE])
    except ValueError:
        raise KeyRefused("The key is not a Google service account's JSON file.") from None
    return address.groupdict() | {"credentials": account}


@contextmanager
def explained(provider: ModelProvider) -> Iterator[None]:
    """Turn the SDK's errors into ours."""
    try:
        yield
    except anthropic.APIStatusError as error:
        body = error.body or error.message
        raise faults.explain(provider, error.status_code, body, error.response.headers) from error
    except (anthropic.APIConnectionError, httpx2.RequestError) as error:
        raise faults.lost_connection(error) from error
    except Exception as error:
        # Before a cloud's client sends anything, that cloud's own library signs in.
        library = type(error).__module__.partition(".")[0]
        signing_in = library in ("google", "botocore") or isinstance(error, RuntimeError)
        if provider.kind == Kind.ANTHROPIC or not signing_in:
            raise
        message = f"The provider {provider} could not sign in ({type(error).__name__})."
        if type(error).__name__ == "TransportError":
            raise Unavailable(message) from error
        raise KeyRefused(f"{message} Check its key.") from error
