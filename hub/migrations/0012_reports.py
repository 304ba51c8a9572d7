from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("hub", "0011_cache_history"),
    ]

    operations = []
