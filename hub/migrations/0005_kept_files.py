import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("hub", "0004_subset_lineage"),
    ]

    operations = [
        migrations.AddField(
            model_name="cache",
            name="block_bytes",
            field=models.IntegerField(db_default=4096, default=4096),
        ),
        migrations.AddField(
            model_name="cache",
            name="kept_bytes",
            field=models.BigIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="cache",
            name="unswept",
            field=models.JSONField(db_default={}, default=dict),
        ),
        migrations.AddField(
            model_name="job",
            name="failing_since",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="placement",
            name="kept_bytes",
            field=models.BigIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="placement",
            name="rebuildable_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="slice",
            name="deaths",
            field=models.PositiveIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="slice",
            name="last_error",
            field=models.CharField(blank=True, db_default="", max_length=32),
        ),
        migrations.AddField(
            model_name="team",
            name="collecting_until",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="version",
            name="least_space",
            field=models.BigIntegerField(null=True),
        ),
        migrations.CreateModel(
            name="KeptFiles",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("fill_id", models.BigIntegerField(unique=True)),
                ("file_bytes", models.BigIntegerField()),
                ("part_bytes", models.BigIntegerField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("discarded", models.BooleanField(default=False)),
                ("releasing_bytes", models.BigIntegerField(default=0)),
                (
                    "cache",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="kept_files", to="hub.cache"
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="hub.job"
                    ),
                ),
                (
                    "placement",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="kept_files", to="hub.placement"
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="hub.team"),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
    ]
