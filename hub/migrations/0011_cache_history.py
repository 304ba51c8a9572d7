from collections.abc import Iterator
from itertools import islice
from typing import Any

import django.db.models.deletion
from django.db import migrations, models


def copy_known_events(apps: Any, schema_editor: Any) -> None:
    """Copy the fills that still have a job, and the warms in the audit log, so that advice need not wait for more."""
    event = apps.get_model("hub", "PlacementEvent")
    names = "version__dataset__team__name", "version__dataset__name", "version__number"
    for cache in apps.get_model("hub", "Cache").objects.filter(removed_at=None):
        ids = {f"{team}/{name}@v{number}": n for n, team, name, number in cache.placements.values_list("id", *names)}
        events = (event(placement_id=ids[ref], **fields) for ref, fields in _known_events(apps, cache) if ref in ids)
        while batch := list(islice(events, 1000)):
            event.objects.bulk_create(batch)


def _known_events(apps: Any, cache: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    for job in cache.jobs.filter(kind="fill").exclude(finished_at=None).iterator():
        crowded = job.memo.get("crowded")
        got_room_at = job.started_at if crowded else None
        if job.error and (job.error["code"] == "cache_full" or (crowded and not job.fetched_bytes)):
            got_room_at = job.finished_at
        fill = {
            "kind": "failed_fill" if job.error else "fill",
            "start": job.created_at,
            "end": job.finished_at,
            "got_room_at": got_room_at,
            "fetched_bytes": job.fetched_bytes,
            "unhashed": bool(job.memo.get("plan")) and not job.memo.get("hashed"),
        }
        yield job.subject, fill
    warms = apps.get_model("hub", "AuditEntry").objects.filter(action="placement.warm", at__gte=cache.created_at)
    for at, ref, details in warms.values_list("at", "subject", "details").iterator():
        if details.get("cache") == cache.name:
            yield ref, {"kind": "use", "start": at, "end": at}


class Migration(migrations.Migration):
    dependencies = [
        ("hub", "0010_s3_keys"),
    ]

    operations = [
        migrations.CreateModel(
            name="VersionFootprint",
            fields=[
                (
                    "version",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="footprint",
                        serialize=False,
                        to="hub.version",
                    ),
                ),
                ("unhashed", models.BigIntegerField()),
                ("packed", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="PlacementEvent",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("use", "Use"),
                            ("pin", "Pin"),
                            ("hold", "Hold"),
                            ("fill", "Fill"),
                            ("failed_fill", "Failed Fill"),
                        ],
                        max_length=16,
                    ),
                ),
                ("start", models.DateTimeField()),
                ("end", models.DateTimeField(db_index=True)),
                ("got_room_at", models.DateTimeField(null=True)),
                ("fetched_bytes", models.BigIntegerField(default=0)),
                ("unhashed", models.BooleanField(default=False)),
                (
                    "placement",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="events", to="hub.placement"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PolicyRecord",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField()),
                ("policy", models.JSONField()),
                (
                    "cache",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="policy_records", to="hub.cache"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.RunPython(copy_known_events, migrations.RunPython.noop),
    ]
