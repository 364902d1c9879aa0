import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("policy", "0002_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="rule",
            name="approvers",
            field=models.PositiveSmallIntegerField(
                default=1,
                help_text="For ask: how many different people must allow the call.",
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(5),
                ],
            ),
        ),
    ]
