from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("turns", "0019_owners_read_marks")]

    operations = [migrations.RemoveField(model_name="bot", name="read_at")]
