from typing import Any

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


def note_makers(apps: Any, schema_editor: Any) -> None:
    """Take from the audit log who made each token and S3 key of a service account."""
    entries = apps.get_model("hub", "AuditEntry").objects.order_by("id")
    for model, action, field in (("Token", "token.create", "id"), ("S3Key", "s3_key.create", "access_key_id")):
        rows = apps.get_model("hub", model).objects.filter(user__is_service=True)
        keys = set(rows.values_list(field, flat=True))
        for user, details in entries.filter(action=action).values_list("user", "details").iterator() if keys else ():
            if details.get(field) in keys:
                rows.filter(**{field: details[field]}).update(created_by=user)


class Migration(migrations.Migration):
    dependencies = [
        ("hub", "0014_experiment_states"),
    ]

    operations = [
        migrations.AddField(
            model_name="s3key",
            name="created_by",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="token",
            name="created_by",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="user",
            name="kept_out_of",
            field=models.ManyToManyField(related_name="kept_out", to="hub.team"),
        ),
        migrations.CreateModel(
            name="Orphan",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("ownership", "Ownership"),
                            ("follow", "Follow"),
                            ("rule", "Rule"),
                            ("pin", "Pin"),
                            ("token", "Token"),
                            ("s3_key", "S3 key"),
                            ("run", "Run"),
                        ],
                        max_length=16,
                    ),
                ),
                ("name", models.TextField()),
                ("detail", models.TextField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("reason", models.TextField(blank=True)),
                ("until", models.DateTimeField(null=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="hub.cluster"
                    ),
                ),
                (
                    "dataset",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="hub.dataset"
                    ),
                ),
                (
                    "follow",
                    models.OneToOneField(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="hub.follow"
                    ),
                ),
                (
                    "placement",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="hub.placement"
                    ),
                ),
                (
                    "rule",
                    models.OneToOneField(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="hub.rule"
                    ),
                ),
                (
                    "run",
                    models.OneToOneField(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="hub.run"
                    ),
                ),
                (
                    "s3_key",
                    models.OneToOneField(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="hub.s3key"
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="hub.team"
                    ),
                ),
                (
                    "token",
                    models.OneToOneField(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="hub.token"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.RunPython(note_makers, migrations.RunPython.noop),
    ]
