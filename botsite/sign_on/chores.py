"""What follows when the provider no longer vouches for someone."""

from celery import shared_task

from botsite.models import Identity
from turns.models import Pairing


@shared_task
def unpair_lapsed() -> None:
    """A paired chat account never signs in, so it would outlast its user's place in a group."""
    paired = Identity.objects.filter(needs_group=True, user__in=Pairing.objects.values("user"))
    Pairing.objects.filter(user__in=[one.user_id for one in paired if one.has_lapsed]).delete()
