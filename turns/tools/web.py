"""The web as the server reaches it, with no need of a computer."""

from functools import partial

from django.conf import settings
from pydantic import Field

from guests import allow_list, egress
from policy.addresses import resolve_public
from policy.catalog import Category
from turns.calls.tool import Arguments, LiveCall, Recovery, Result, Words, failure, tool
from turns.llm.ask import helper_for
from turns.web import pages, search


class WebFetch(Arguments):
    """Read a public page or PDF as text. No scripts, no sign-in."""

    url: Words = Field(max_length=8000)


@tool(category=Category.WEB, after_crash=Recovery.REPEAT, doing=lambda _: "Reading a page")
def web_fetch(call: LiveCall, args: WebFetch) -> Result:
    within_egress = partial(allow_list.resolve, call.guest.egress)
    resolve = within_egress if call.bot.fetch_within_egress else resolve_public
    try:
        page = pages.fetch(args.url, call.check, resolve)
    except allow_list.OffTheList as refusal:
        egress.record_refusal(call.guest.pk, *refusal.args)
        return failure(
            f"{allow_list.entry_for(*refusal.args)} is not on your allow list. "
            "The owner can allow it from their inbox."
        )
    note = ""
    if page.needs_browser:
        way = "Open it with `browser`." if call.guest.has_desktop else "You have no browser."
        note = f"\nThis page needs a browser: its scripts draw it, and none was run. {way}"
    return Result(f"From {page.url}{note}\n\n{page.text or '(It holds no text.)'}")


class WebSearch(Arguments):
    """Search the web. Read a result before you rely on it."""

    query: Words = Field(max_length=1000)


@tool(category=Category.WEB, after_crash=Recovery.REPEAT, doing=lambda _: "Searching the web")
def web_search(call: LiveCall, args: WebSearch) -> Result:
    if settings.SEARXNG_URL:
        return Result(str(search.through_searxng(args.query, call.check)))
    if model := helper_for(call.turn, settings.HELPER_MODEL, lambda model: model.can_search):
        return Result(str(search.through_model(args.query, partial(call.ask_model, model))))
    return failure(
        "This server cannot search: that takes an Anthropic model, or SearXNG at "
        "BOTSITE_SEARXNG_URL. Use web_fetch on an address that you know."
    )
