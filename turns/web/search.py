"""Searching the web, through SearXNG or through a model whose provider searches."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pydantic
from django.conf import settings

from policy.plumbing.waiting import Check
from turns.base import prompts
from turns.llm.reply import Reply, Stop
from turns.llm.request import Request
from turns.models import Entry
from turns.web import http
from turns.web.http import WebError

MAX_HITS = 10
MAX_PAUSES = 4
REPLY_TOKENS = 8000


class Hit(pydantic.BaseModel):
    url: str = pydantic.Field(min_length=1)
    title: str | None = None
    content: str | None = None


class Answer(pydantic.BaseModel):
    results: list[Hit]
    summary: str = ""
    # SearXNG's: each is an engine's name, and what went wrong with it.
    unresponsive_engines: list[Any] | None = None

    @pydantic.field_validator("results", mode="before")
    @classmethod
    def _skip_unusable(cls, results: Any) -> Any:
        """An answer box, for one, has no URL."""
        if not isinstance(results, list):
            return results
        hits = []
        for result in results:
            with suppress(pydantic.ValidationError):
                hits.append(Hit.model_validate(result))
        return hits

    @property
    def hits(self) -> list[Hit]:
        return list({hit.url: hit for hit in self.results}.values())[:MAX_HITS]

    def __str__(self) -> str:
        if not (hits := self.hits):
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
        answer = Answer.model_validate_json(reply.content)
    except pydantic.ValidationError:
        raise WebError("SearXNG's reply is not a list of results.") from None
    if answer.unresponsive_engines and not answer.results:
        causes = "; ".join(map(_cause, answer.unresponsive_engines))
        raise WebError(f"The search failed: SearXNG's engines did not answer ({causes}).")
    return answer


def _cause(engine: object) -> str:
    return ": ".join(map(str, engine[:2])) if isinstance(engine, list) else str(engine)


def through_model(query: str, ask: Callable[[Request], Reply]) -> Answer:
    request = Request.asking(query, system=prompts.render("search"), max_tokens=REPLY_TOKENS)
    request = replace(request, search=True)
    replies = [reply := ask(request)]
    while reply.stop == Stop.PAUSED and len(replies) <= MAX_PAUSES:
        request = request.followed_by(reply.entry)
        if not reply.is_searching:
            request = request.followed_by(Entry.saying(Entry.Kind.REMARK, "Go on."))
        replies.append(reply := ask(request))
    found = [search for reply in replies for search in reply.searches]
    searches = [hits for hits in found if isinstance(hits, list)]
    if not searches:
        raise WebError(f"The search failed: {found[0] if found else 'the model did not search'}.")
    summary = "".join(reply.text for reply in replies)
    hits = [hit for hits in searches for hit in hits]
    return Answer.model_validate({"results": hits, "summary": summary})
