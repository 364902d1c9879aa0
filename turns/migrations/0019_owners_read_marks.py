from django.db import migrations


def copy_marks(apps, schema_editor):
    Bot, ReadMark = (apps.get_model("turns", name) for name in ("Bot", "ReadMark"))
    ReadMark.objects.bulk_create(
        ReadMark(bot_id=pk, user_id=owner, read_at=read_at)
        for pk, owner, read_at in Bot.objects.exclude(read_at=None).values_list(
            "pk", "owner", "read_at"
        )
    )


class Migration(migrations.Migration):
    dependencies = [("turns", "0018_members")]

    operations = [migrations.RunPython(copy_marks, migrations.RunPython.noop)]
