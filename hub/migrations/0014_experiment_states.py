from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("hub", "0013_disk_space"),
    ]

    operations = []
