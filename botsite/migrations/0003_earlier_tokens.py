from django.db import migrations


def name_tokens(apps, schema_editor):
    """Each keeps its reach, and is named by its first characters, as the console showed it."""
    Token = apps.get_model("botsite", "Token")
    Token.objects.bulk_create(
        Token(
            key=key,
            name=f"{key.token_key[:8]}…",
            scopes=["read", "send", "approve", "manage"],
            created_at=key.created,
        )
        for key in apps.get_model("knox", "AuthToken").objects.all()
    )


class Migration(migrations.Migration):
    dependencies = [("botsite", "0002_tokens")]

    operations = [migrations.RunPython(name_tokens, migrations.RunPython.noop)]
