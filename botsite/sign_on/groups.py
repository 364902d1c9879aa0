"""The provider's groups, as groups here."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any

from django.contrib.auth.models import Group
from django.db.models.signals import pre_delete
from django.dispatch import receiver

from botsite.models import Identity

# Without it, whoever can name a group at the provider would get the bots and permissions of the
# group that has that name here.
PREFIX = "sso:"
MAX_NAME_CHARS = 150


def keep_in_step(identity: Identity, claimed: Iterable[str]) -> None:
    """A membership that staff made is never recorded as granted, so it is never taken away."""
    names = sorted(map(_local_name, claimed))
    Group.objects.bulk_create([Group(name=name) for name in names], ignore_conflicts=True)
    wanted = set(Group.objects.filter(name__in=names))
    left = set(identity.granted.all()) - wanted
    joined = wanted - set(identity.user.groups.all())
    for groups in (identity.user.groups, identity.granted):
        groups.remove(*left)
        groups.add(*joined)


def _local_name(claimed: str) -> str:
    name = PREFIX + claimed
    if name.isprintable() and len(name) <= MAX_NAME_CHARS:
        return name
    # The hash keeps apart two names that differ only in what is left out.
    digest = sha256(ascii(claimed).encode()).hexdigest()[:32]
    return f"{''.join(filter(str.isprintable, name))[:100]}~{digest}"


@receiver(pre_delete, sender=Identity)
def take_back_groups(instance: Identity, **_: Any) -> None:
    keep_in_step(instance, ())
