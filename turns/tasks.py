"""The two Celery tasks of a round, which run as `chain(think, act)`."""

import math
from importlib import import_module
from typing import Any

from celery import shared_task, signals
from django.conf import settings

from turns.engine import watchdog
from turns.engine.round import act, think
from turns.engine.steps import run_step
from turns.llm.adapters import adapter_for
from turns.models import ModelProvider, Turn

SOFT_LIMIT_SECONDS = math.ceil(settings.TURN_SECONDS)


@shared_task(name="turns.think", bind=True, soft_time_limit=SOFT_LIMIT_SECONDS)
def think_step(task: Any, turn_id: str, round: int) -> None:
    if not run_step(think, turn_id, round, Turn.Phase.THINK):
        task.request.chain = None  # There are no calls for `act` to take.


@shared_task(name="turns.act", soft_time_limit=SOFT_LIMIT_SECONDS)
def act_step(turn_id: str, round: int) -> None:
    run_step(act, turn_id, round, Turn.Phase.ACT)


@signals.worker_init.connect
def load_sdk(**_: Any) -> None:
    """Import these now, and not in the first turn's time."""
    adapter_for(ModelProvider.Kind.ANTHROPIC)
    import_module("genai_prices.data")


@signals.worker_shutting_down.connect
def drain(**_: Any) -> None:
    watchdog.draining.value = 1
