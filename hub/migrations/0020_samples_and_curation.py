from typing import Any
from unicodedata import normalize

import django.db.models.deletion
import django.db.models.functions.text
from django.db import migrations, models


def fold_cards(apps: Any, schema_editor: Any) -> None:
    cards = apps.get_model("hub", "Card").objects
    for key, text in cards.values_list("pk", "text").iterator(100):
        cards.filter(pk=key).update(folded=normalize("NFC", text).casefold())


class Migration(migrations.Migration):
    dependencies = [
        ("hub", "0019_read_figures"),
    ]

    operations = [
        migrations.AddField(
            model_name="cache",
            name="has_moves",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="card",
            name="folded",
            field=models.TextField(blank=True, db_default=""),
        ),
        migrations.AddField(
            model_name="dataset",
            name="former_settings",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="descent",
            name="recipe",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="export",
            name="moved_from",
            field=models.CharField(blank=True, db_default="", max_length=64),
        ),
        migrations.AddField(
            model_name="node",
            name="fingerprint",
            field=models.CharField(blank=True, db_default="", db_index=True, max_length=64),
        ),
        migrations.AddField(
            model_name="push",
            name="if_latest",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="tag",
            name="protected",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="version",
            name="former_tags",
            field=models.JSONField(db_default={}, default=dict),
        ),
        migrations.AlterField(
            model_name="descent",
            name="how",
            field=models.CharField(
                choices=[("run", "Run"), ("subset", "Subset"), ("base", "Base"), ("revert", "Revert")], max_length=8
            ),
        ),
        migrations.CreateModel(
            name="FormerDatasetName",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=64)),
                (
                    "dataset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="former_names", to="hub.dataset"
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
                        name="one_dataset_per_former_name",
                    )
                ],
            },
        ),
        migrations.RunPython(fold_cards, migrations.RunPython.noop),
    ]
