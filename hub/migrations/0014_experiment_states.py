from typing import Any

import django.db.models.deletion
import django.db.models.functions.text
from django.db import migrations, models


def mark_bindings_of_deleted_datasets(apps: Any, schema_editor: Any) -> None:
    apps.get_model("hub", "Binding").objects.exclude(dataset__deleted_at=None).update(missing="deleted")


class Migration(migrations.Migration):
    dependencies = [
        ("hub", "0013_disk_space"),
    ]

    operations = [
        migrations.AddField(
            model_name="binding",
            name="missing",
            field=models.CharField(
                blank=True, choices=[("deleted", "Deleted"), ("unshared", "Unshared")], db_default="", max_length=8
            ),
        ),
        migrations.AddField(
            model_name="experiment",
            name="archived_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="error",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="streams",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.CreateModel(
            name="FormerName",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=64)),
                (
                    "experiment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="former_names", to="hub.experiment"
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="hub.team"),
                ),
            ],
            options={
                "ordering": ["id"],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("team"),
                        django.db.models.functions.text.Lower("name"),
                        name="one_experiment_per_former_name",
                    )
                ],
            },
        ),
        migrations.RunPython(mark_bindings_of_deleted_datasets, migrations.RunPython.noop),
    ]
