"""Move a turn to another model when its own fails. The next turn starts with the first again."""

from django.conf import settings
from django.utils import timezone

from turns.engine import prompt, transitions
from turns.engine.lease import Lease
from turns.events.log import note_activity
from turns.llm import errors, providers
from turns.models import Context, Turn

TRIES = 2
# In a long outage of all its models, a turn goes round them, since any may come back first.
RETRIES_BEFORE_MOVING_ON = 12


def try_next_model(
    lease: Lease, context: Context, error: errors.Unavailable | errors.AccountError
) -> bool:
    """Return whether the round will be asked of another model."""
    turn, catalog = lease.turn, providers.cached()
    # Past this many retries, the turn is on its last model, or has been through them all.
    been_through = turn.retries >= TRIES
    passing = isinstance(error, errors.Unavailable)
    is_first_try = turn.retries + 1 < TRIES
    if is_first_try and _is_worth_retrying(error, turn, catalog.model(context.model)):
        return False
    others = turn.bot.fallback_models or settings.FALLBACK_MODELS
    names = list(dict.fromkeys([catalog.model_of(turn.bot).name, *map(str.strip, others)]))
    position = names.index(context.model) + 1 if context.model in names else 0
    if been_through and not _goes_round(turn.retries, len(names), passing=passing):
        return False
    if been_through:
        name, retries = names[position % len(names)], turn.retries + 1
    elif position < len(names) and len(names) > 1:
        name, retries = names[position], 0
    elif position > 1 and turn.failing_since and not passing:
        # The last model cannot work at all, and an earlier one may have been only busy.
        name, retries = names[0], TRIES
    else:
        return False
    text = f"{context.model} failed, so this turn goes on with {name}. {error}"
    new = prompt.build(turn, catalog.model(name))

    def switch() -> None:
        prompt.apply(context, new)
        note_activity(turn.bot, "model_fallback", text, turn)

    transitions.change_model(lease, switch, new.tools, retries=retries, in_outage=passing)
    return True


def _goes_round(retries: int, models: int, *, passing: bool) -> bool:
    """Whether a turn that has been through its models should now move to the next again."""
    tries, last = retries % RETRIES_BEFORE_MOVING_ON, RETRIES_BEFORE_MOVING_ON - 1
    # A model whose account is at fault is passed over at once, until all have been.
    return models > 1 and (tries == last if passing else tries < min(TRIES + models, last))


def _is_worth_retrying(error: errors.ModelError, turn: Turn, model: providers.Model) -> bool:
    if isinstance(error, errors.Silent) and model.timeout_seconds >= turn.seconds_left:
        return False  # A second silence would last to the deadline, and no other model be tried.
    now = timezone.now()
    spent_seconds = (now - (turn.failing_since or now)).total_seconds()
    left_seconds = settings.MODEL_RETRY_SECONDS - spent_seconds
    return isinstance(error, errors.Unavailable) and error.retry_after_seconds < left_seconds
