from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("hub", "0014_experiment_states"),
    ]

    operations = []
