import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("hub", "0016_webhook_deliveries"),
    ]

    operations = [
        migrations.AddField(
            model_name="dataset",
            name="packed",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="placement",
            name="packs_wanted",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.CreateModel(
            name="PackSet",
            fields=[
                (
                    "placement",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="pack_set",
                        serialize=False,
                        to="hub.placement",
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("building", "Building"),
                            ("ready", "Ready"),
                            ("failed", "Failed"),
                            ("removing", "Removing"),
                        ],
                        default="building",
                        max_length=16,
                    ),
                ),
                ("number", models.BigIntegerField()),
                ("bounds", models.JSONField(default=list)),
                ("files", models.BigIntegerField(default=0)),
                ("bytes", models.BigIntegerField(default=0)),
                ("inodes", models.PositiveIntegerField(default=0)),
                ("damaged", models.BooleanField(default=False)),
                ("error", models.JSONField(null=True)),
                ("failed_at", models.DateTimeField(null=True)),
                (
                    "job",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="hub.job"
                    ),
                ),
            ],
        ),
    ]
