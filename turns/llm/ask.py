"""Ask a model, within the caps, and count what it cost."""

from collections.abc import Callable
from dataclasses import replace

from django.conf import settings

from policy.plumbing.waiting import Check, never, pause
from turns.llm import prices, providers, transport
from turns.llm.caps import require_budget
from turns.llm.errors import AccountError, ReplyLimit, TooLong, Unavailable
from turns.llm.metering import appraise, meter
from turns.llm.providers import Model
from turns.llm.reply import Reply
from turns.llm.request import Request
from turns.models import Turn

MAX_PAUSE_SECONDS = 5


def send(model: Model, request: Request, owner_id: int, turn: Turn | None, check: Check) -> Reply:
    """Return a whole reply, priced. The caller checks the caps first, and records the reply.

    One that breaks off is metered here, and a limit that the provider names is learnt.
    """
    request = replace(request, max_tokens=_reply_tokens(model, request))
    reply = Reply(model.name)
    try:
        transport.stream(model, request, reply, check)
    except BaseException as error:
        if reply.started:
            appraise(reply, model, request)
            meter(reply, owner_id, turn)
        if isinstance(error, TooLong):
            _learn_window(model, request, error.tokens)
        elif isinstance(error, ReplyLimit) and 0 < error.tokens < request.max_tokens:
            model = providers.learn(model, reply_tokens=error.tokens)
            return send(model, request, owner_id, turn, check)
        raise
    appraise(reply, model, request)
    return reply


def _reply_tokens(model: Model, request: Request) -> int:
    """Some servers refuse a request whose prompt and longest reply together exceed the window."""
    tokens = min(request.max_tokens, model.max_reply_tokens or request.max_tokens)
    if window := model.window_tokens:
        return min(tokens, max(window - request.estimated_tokens, window // 8))
    return tokens


def _learn_window(model: Model, request: Request, tokens: int) -> None:
    # Where no limit is named, the request's size is a hint. A well-known model needs no guess.
    if not tokens and not prices.is_listed(model):
        tokens = request.estimated_tokens * 3 // 4
    if tokens and (model.window_tokens is None or tokens < model.window_tokens):
        providers.learn(model, window_tokens=tokens)


def helper_for(
    turn: Turn | None,
    preferred: str,
    is_able: Callable[[Model], bool] = lambda _: True,
    *,
    sees_context: bool = True,
) -> Model | None:
    """Choose a model for a side job: the preferred one, or else one that this server has.

    A job that `sees_context` stays with the turn's provider, or the operator's choice for it.
    """
    catalog = providers.current()
    own = turn.context.model if turn and turn.context else ""
    models = (catalog.model(name) for name in (preferred, own, catalog.default_model) if name)
    if own and sees_context:
        provider = catalog.model(own).provider.name
        chosen = preferred if preferred in settings.CHOSEN_HELPERS else None
        models = (one for one in models if one.provider.name == provider or one.name == chosen)
    return next((model for model in models if model.is_configured and is_able(model)), None)


def ask(
    model: Model,
    request: Request,
    owner_id: int,
    turn: Turn | None = None,
    check: Check = never,
    *,
    attempts: int = 3,
) -> Reply:
    """Make a request other than the planner's: a summary, a search or a grounding."""
    if turn and turn.bot.scripted:
        raise AccountError("This bot follows a script, and has no model to ask.")
    while True:
        require_budget(owner_id, turn)
        try:
            reply = send(model, request, owner_id, turn, check)
        except Unavailable as error:
            attempts -= 1
            if not attempts or error.retry_after_seconds > MAX_PAUSE_SECONDS:
                raise
            pause(max(error.retry_after_seconds, 1 / attempts), check)
        else:
            meter(reply, owner_id, turn)
            return reply
