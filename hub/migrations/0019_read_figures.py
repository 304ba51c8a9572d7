import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("hub", "0018_parts"),
    ]

    operations = [
        migrations.CreateModel(
            name="ClusterReads",
            fields=[
                (
                    "cluster",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="hub.cluster",
                    ),
                ),
                ("totals", models.JSONField(default=dict)),
            ],
        ),
        migrations.AddField(
            model_name="node",
            name="reads",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="reads",
            field=models.JSONField(null=True),
        ),
    ]
