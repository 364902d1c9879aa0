"""What a guest's allow list refused, and what its owner does about that."""

from datetime import datetime
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from guests import allow_list
from guests.allow_list import allows
from guests.models import BlockedHost, Guest, seconds_ago
from guests.signals import egress_blocked, naming_host
from policy.addresses import WEB_PORTS

# A program that tries host after host, or one host again and again, must not flood the owner.
MAX_BLOCKED_HOSTS = 50
REPORT_SECONDS = 3600
MAX_REPORTS = 20

# Chromium asks for these by itself, whatever its policies say.
BACKGROUND_HOSTS = (
    "android.clients.google.com",
    "clients1.google.com",
    "clients2.google.com",
    "clients2.googleusercontent.com",
    "clientservices.googleapis.com",
    "content-autofill.googleapis.com",
    "mtalk.google.com",
    "optimizationguide-pa.googleapis.com",
    "passwordsleakcheck-pa.googleapis.com",
    "safebrowsing.googleapis.com",
    "safebrowsingohttpgateway.googleapis.com",
    "update.googleapis.com",
    "*.gvt1.com",
    "*.gvt2.com",
)


def refused_since(guest: Guest, moment: datetime) -> list[str]:
    refused = BlockedHost.objects.filter(guest=guest, refused_at__gte=moment)
    return list(refused.order_by("refused_at").values_list("host", flat=True))


def record_refusal(guest_id: UUID, host: str, port: int) -> None:
    if allows(BACKGROUND_HOSTS, host, port):
        return
    real, now = allow_list.entry_for(host, port), timezone.now()
    entry = next((name for _, name in naming_host.send(Guest, guest_id=guest_id, host=real)), real)
    # One that is masked cannot be allowed, so it is only reported.
    is_masked = entry != real
    known = BlockedHost.objects.filter(guest_id=guest_id)
    lately = known.filter(reported_at__gte=seconds_ago(REPORT_SECONDS))
    with transaction.atomic():
        if not Guest.objects.filter(pk=guest_id).select_for_update().values("pk"):
            return
        blocked, _ = known.update_or_create(
            guest_id=guest_id,
            host=entry,
            defaults={"refused_at": now},
            create_defaults={"refused_at": now, "dismissed": is_masked},
        )
        # The rows that were reported lately stay, since they are what limits the reports.
        others = known.exclude(pk__in=lately).order_by("-refused_at")
        surplus = others.values_list("pk", flat=True)[MAX_BLOCKED_HOSTS - MAX_REPORTS :]
        known.filter(pk__in=list(surplus)).delete()
        reported = list(lately.values_list("host", flat=True))
        if entry in reported or len(reported) >= MAX_REPORTS:
            return
        known.filter(pk=blocked.pk).update(reported_at=now, dismissed=is_masked)
    # With the guest's row unlocked: a listener takes locks that others take before that one.
    egress_blocked.send(Guest, guest_id=guest_id, host=entry)


@transaction.atomic
def allow_host(guest: Guest, host: str) -> None:
    guest.refresh_from_db(fields=["egress"], from_queryset=Guest.objects.select_for_update())
    guest.egress = allow_list.clean([*guest.egress, host])
    guest.save(update_fields=["egress"])
    forget_allowed(guest)


def dismiss(blocked: BlockedHost) -> None:
    blocked.dismissed = True
    BlockedHost.objects.filter(pk=blocked.pk).update(dismissed=True)


def forget_allowed(guest: Guest) -> None:
    for blocked in guest.blocked_hosts.all():
        try:
            host, port = allow_list.split(blocked.host)
        except ValueError:  # It is masked.
            continue
        ports = [port] if port else WEB_PORTS.values()
        if any(allows(guest.egress, host, port) for port in ports):
            blocked.delete()
