"""What follows from changes that are made elsewhere: to users, and to guests."""

from typing import Any
from uuid import UUID

from django.contrib.auth.models import Group, User
from django.db.models import QuerySet
from django.db.models.signals import m2m_changed, post_delete, post_save, pre_delete
from django.dispatch import receiver

from guests import allow_list, lifecycle
from guests.bound_secrets import BoundSecret
from guests.models import ChangeSet
from guests.signals import (
    egress_blocked,
    limit_passed,
    listing_secrets,
    masking_text,
    naming_host,
    snapshot_failed,
    undone,
)
from turns.actions import undo
from turns.actions.bots import stop_bots_of
from turns.chat_apps import routing
from turns.events.log import note_activity, wake_streams
from turns.events.outbox import alert, reminded
from turns.models import Account, Approval, Bot, Turn
from turns.secrets import placeholders, vault


@receiver(post_save, sender=User)
def keep_account(instance: User, created: bool, raw: bool, **_: Any) -> None:
    if created and not raw:
        Account.objects.create(user=instance)
    elif not instance.is_active and not raw:
        stop_bots_of(instance)


@receiver(m2m_changed, sender=User.groups.through)
def follow_groups(instance: User | Group, action: str, pk_set: set[int] | None, **_: Any) -> None:
    if action in ("post_add", "post_remove", "pre_clear"):
        if isinstance(instance, User):
            wake_streams([instance.pk])
        else:
            wake_streams(pk_set or instance.user_set.values_list("pk", flat=True))


@receiver(pre_delete, sender=Group)
def follow_deleted_group(instance: Group, **_: Any) -> None:
    wake_streams(instance.user_set.values_list("pk", flat=True))


@receiver(post_delete, sender=Bot)
def destroy_guest(instance: Bot, **_: Any) -> None:
    """Here, so that it also happens when a bot goes because its owner was deleted."""
    lifecycle.destroy(instance.guest)


@receiver(limit_passed)
def report_limit(guest_id: UUID, detail: str, **_: Any) -> None:
    if bot := Bot.objects.filter(guest_id=guest_id).first():
        note_activity(bot, "limit_passed", detail)


@receiver(undone)
def record_undo(change_set: ChangeSet, **_: Any) -> None:
    undo.record_undo(change_set)


@receiver(snapshot_failed)
def report_failed_snapshot(change_set: ChangeSet, **_: Any) -> None:
    undo.report_failure(change_set)


@receiver(naming_host)
def mask_host(guest_id: UUID, host: str, **_: Any) -> str:
    bot = Bot.objects.filter(guest_id=guest_id).first()
    return vault.masked(bot, host)[: allow_list.HOST_CHARS + len(":65535")] if bot else host


@receiver(masking_text)
def mask_text(guest_id: UUID, text: str, **_: Any) -> str:
    bot = Bot.objects.filter(guest_id=guest_id).first()
    return vault.masked(bot, text) if bot else text


@receiver(listing_secrets)
def list_secrets(guest_id: UUID, host: str, port: int, **_: Any) -> list[BoundSecret]:
    return placeholders.bound_to(guest_id, host, port)


@receiver(egress_blocked)
def report_blocked_host(guest_id: UUID, host: str, **_: Any) -> None:
    if bot := Bot.objects.filter(guest_id=guest_id).first():
        turn = bot.turns.filter(state=Turn.State.RUNNING).order_by("created_at").first()
        alert(bot, "egress_blocked", f"{host} is not on the allow list.", turn)


@receiver(reminded)
def remind_in_chats(approval: Approval, people: QuerySet[User], **_: Any) -> None:
    routing.remind(approval, people)
