from django.db import migrations
from django.db.models import OuterRef, Subquery


def name_owners(apps, schema_editor):
    """Until now, only a bot's owner could write to it, answer it or settle its approvals."""
    Approval, Bot, Channel, Row, Turn = (
        apps.get_model("turns", name) for name in ("Approval", "Bot", "Channel", "Row", "Turn")
    )
    bots_owner = Subquery(Bot.objects.filter(pk=OuterRef("bot")).values("owner"))
    channels_owner = Subquery(Channel.objects.filter(pk=OuterRef("channel")).values("owner"))
    Row.objects.filter(kind="user", channel=None).update(author=bots_owner)
    Row.objects.filter(kind="user").exclude(channel=None).update(author=channels_owner)
    Row.objects.filter(state="answered").update(answered_by=bots_owner)
    Turn.objects.filter(cause__in=["message", "skill"]).update(started_by=bots_owner)
    Turn.objects.filter(parent__cause__in=["message", "skill"]).update(started_by=bots_owner)
    settled = Approval.objects.filter(state__in=["allowed", "denied"])
    Settler = Approval.settled_by.through
    Settler.objects.bulk_create(
        Settler(approval_id=pk, user_id=owner)
        for pk, owner in settled.values_list("pk", "bot__owner")
    )


class Migration(migrations.Migration):
    dependencies = [("turns", "0004_people_and_writes")]

    operations = [migrations.RunPython(name_owners, migrations.RunPython.noop)]
