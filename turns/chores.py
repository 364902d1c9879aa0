"""What beat does at each interval. Two beats may do any of it at once."""

from datetime import timedelta

from celery import shared_task
from django.db.models import Q
from django.utils import timezone

from guests import lifecycle
from guests.desktop import control
from turns import housekeeping
from turns.chat_apps.station import Station
from turns.connectors import sweep
from turns.context import artifacts
from turns.engine import computer, recovery, snapshots
from turns.models import Turn
from turns.notifications import delivery, reminders
from turns.routines import runs

PARKED_KEEPS_AWAKE = timedelta(days=1)


@shared_task
def recover_turns() -> None:
    recovery.recover_turns()


@shared_task
def stop_abandoned_commands() -> None:
    computer.stop_abandoned_commands()
    snapshots.close_ended_turns()


@shared_task
def close_connector_sessions() -> None:
    sweep.close_finished_sessions()


@shared_task
def tend_guests() -> None:
    recent = Q(waiting_since=None) | Q(waiting_since__gt=timezone.now() - PARKED_KEEPS_AWAKE)
    lifecycle.sweep(busy=Turn.objects.unfinished().filter(recent).values("bot__guest"))


@shared_task
def lapse_control() -> None:
    control.lapse()


@shared_task
def fire_routines() -> None:
    runs.fire_due()


@shared_task
def cancel_overdue_waits() -> None:
    runs.cancel_overdue_waits()


@shared_task
def deliver_notifications() -> None:
    delivery.deliver_due()


@shared_task
def run_chat_apps() -> None:
    """It goes on for as long as this beat holds a link."""
    Station().run()


@shared_task
def send_reminders() -> None:
    reminders.send_due()


@shared_task
def file_artifacts() -> None:
    artifacts.file_waiting()


@shared_task
def remove_orphans() -> None:
    housekeeping.remove_orphans()


@shared_task
def expire() -> None:
    housekeeping.expire()
