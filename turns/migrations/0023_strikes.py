from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("turns", "0022_deleted_providers")]

    operations = [
        migrations.RenameField(model_name="turn", old_name="recoveries", new_name="strikes"),
        migrations.AlterField(
            model_name="turn",
            name="strikes",
            field=models.IntegerField(default=0, help_text="For workers that died at this step."),
        ),
    ]
