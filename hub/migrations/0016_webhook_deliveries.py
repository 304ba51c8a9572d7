from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("hub", "0015_handovers"),
    ]

    operations = []
