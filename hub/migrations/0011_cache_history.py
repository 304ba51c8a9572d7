from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("hub", "0010_s3_keys"),
    ]

    operations = []
