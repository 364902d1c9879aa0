from django.db import migrations


def copy_marks(apps, schema_editor):
    Bot, ReadMark = (apps.get_model("turns", name) for name in ("Bot", "ReadMark"))
    ReadMark.objects.bulk_create(
        ReadMark(bot_id=pk, user_id=owner, read_at=read_at)
        for pk, owner, read_at in Bot.objects.exclude(read_at=None).values_list(
            "pk", "owner", "read_at"
        )
    )


def name_authors(apps, schema_editor):
    """Until now only a bot's owner could write to it."""
    Bot, Row = (apps.get_model("turns", name) for name in ("Bot", "Row"))
    for pk, owner in Bot.objects.values_list("pk", "owner"):
        Row.objects.filter(bot_id=pk, kind="user", author=None).update(author_id=owner)


class Migration(migrations.Migration):
    dependencies = [("turns", "0018_members")]

    operations = [
        migrations.RunPython(step, migrations.RunPython.noop) for step in (copy_marks, name_authors)
    ]
