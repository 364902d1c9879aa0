"""The web as the server reaches it, with no need of a computer."""

from functools import partial

from django.conf import settings
from pydantic import Field

from guests import allow_list, egress
from policy.addresses import AddressRefused, resolve_public
from policy.catalog import Category
from policy.decide import Action, Tier
from turns.calls.tool import BUILT_IN, Arguments, LiveCall, Recovery, Result, Words, failure, tool
from turns.engine.judging import judge
from turns.llm.ask import helper_for
from turns.models import Approval
from turns.web import found, http, pages, search
from turns.web.gate import Gate, MadeUp

OFF_THE_LIST = "{host} is not on your allow list. The owner can allow it from their inbox."
MADE_UP = (
    "This address on {host} was not fetched: nobody named that host to you, and the address did "
    "not come, exactly as it is, from a search, a page, a hook or an app. Find it with web_search, "
    "or ask your owner, who can also allow the host from their inbox."
)


class WebFetch(Arguments):
    """Read a public page or PDF as text: a link you found, unchanged, or any URL on a host your
    owner named. No scripts, no sign-in."""

    url: Words = Field(max_length=8000)


@tool(category=Category.WEB, after_crash=Recovery.REPEAT, doing=lambda _: "Reading a page")
def web_fetch(call: LiveCall, args: WebFetch) -> Result:
    url = http.parse_url(args.url)
    try:
        if call.bot.fetch_within_egress:
            page = pages.fetch(args.url, call.check, partial(allow_list.resolve, call.guest.egress))
        else:
            gate = Gate(call.bot, url, is_allowed=_is_allowed(call))
            page = pages.fetch(args.url, call.check, resolve_public, gate.admit_redirect)
            found.keep_those_in(call.bot, f"{page.url} {page.text}", gate.sent)
    except allow_list.OffTheList as refusal:
        return _refuse(call, OFF_THE_LIST, *refusal.args)
    except MadeUp as refusal:
        return _refuse(call, MADE_UP, *refusal.args)
    note = ""
    if page.needs_browser:
        way = "Open it with `browser`." if call.guest.has_desktop else "You have no browser."
        note = f"\nThis page needs a browser: its scripts draw it, and none was run. {way}"
    return Result(f"From {page.url}{note}\n\n{page.text or '(It holds no text.)'}")


def _is_allowed(call: LiveCall) -> bool:
    """Whether a rule or a person let this call run, and not only the default."""
    approval = Approval.objects.filter(call=call.record).first()
    verdict = judge(call.record, BUILT_IN["web_fetch"], call.facts, approval).verdict
    return verdict.action == Action.RUN and verdict.tier != Tier.DEFAULT


def _refuse(call: LiveCall, reason: str, host: str, port: int) -> Result:
    try:
        allow_list.require_allowable(host, port)
    except AddressRefused as refusal:
        return failure(str(refusal))
    egress.record_refusal(call.guest.pk, host, port)
    return failure(reason.format(host=allow_list.entry_for(host, port)))


class WebSearch(Arguments):
    """Search the web. Read a result before you rely on it."""

    query: Words = Field(max_length=1000)


@tool(category=Category.WEB, after_crash=Recovery.REPEAT, doing=lambda _: "Searching the web")
def web_search(call: LiveCall, args: WebSearch) -> Result:
    if settings.SEARXNG_URL:
        answer = search.through_searxng(args.query, call.check)
    elif model := helper_for(
        call.turn, settings.HELPER_MODEL, lambda model: model.can_search, sees_context=False
    ):
        answer = search.through_model(args.query, partial(call.ask_model, model))
    else:
        return failure(
            "This server cannot search: that takes an Anthropic model, or SearXNG at "
            "BOTSITE_SEARXNG_URL. Ask your owner for an address, and use web_fetch."
        )
    # Only the hits' own addresses: a model wrote the summary, and a snippet may quote the query.
    addresses = (hit.url for hit in answer.hits)
    found.keep(call.bot, found.digests_of(addresses, found.Sent.in_arguments(args.query)))
    return Result(str(answer))
