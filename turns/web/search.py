"""Searching the web, through SearXNG or through Anthropic's server-side tool."""

from collections.abc import Callable
from typing import Any

import pydantic
from django.conf import settings

from policy.plumbing.waiting import Check
from turns.base import prompts
from turns.llm.replies import Reply
from turns.web import http
from turns.web.http import WebError

MAX_HITS = 10
SERVER_TOOL = {"type": "web_search_20250305", "name": "web_search", "max_uses": 1}


class Hit(pydantic.BaseModel):
    url: str
    title: str | None = None
    content: str | None = None


class Answer(pydantic.BaseModel):
    results: list[Hit]
    summary: str = ""

    def __str__(self) -> str:
        hits = list({hit.url: hit for hit in self.results}.values())[:MAX_HITS]
        if not hits:
            return "The search found nothing."
        entries = ("\n".join(filter(None, [hit.title, hit.url, hit.content])) for hit in hits)
        return "\n\n".join([*entries, self.summary]).strip()


def through_searxng(query: str, check: Check) -> Answer:
    url = http.parse_url(settings.SEARXNG_URL)
    reply = http.request(
        "GET",
        str(url.copy_with(path=url.path.rstrip("/").removesuffix("/search") + "/search")),
        params={"q": query, "format": "json"},
        check=check,
        # The operator chose this address, and it is usually a private one.
        resolve=lambda host, port: [host],
    )
    if not reply.is_success:
        hint = " Its settings must list json under search.formats." * (reply.status_code == 403)
        raise WebError(f"SearXNG answered {reply.status_code}.{hint}")
    try:
        return Answer.model_validate_json(reply.content)
    except pydantic.ValidationError:
        raise WebError("SearXNG's reply is not a list of results.") from None


def through_model(query: str, ask: Callable[[dict[str, Any]], Reply]) -> Answer:
    reply = ask(
        {
            "model": settings.HELPER_MODEL,
            "max_tokens": 8000,
            "system": prompts.render("search"),
            "tools": [SERVER_TOOL],
            "messages": [{"role": "user", "content": query}],
        }
    )
    found = [one["content"] for one in reply.blocks if one["type"] == "web_search_tool_result"]
    searches = [hits for hits in found if isinstance(hits, list)]
    if not searches:
        cause = found[0].get("error_code") if found else "the model did not search"
        raise WebError(f"The search failed: {cause}.")
    return Answer(results=[hit for hits in searches for hit in hits], summary=reply.text)
