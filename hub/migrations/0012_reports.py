from collections import Counter, defaultdict
from datetime import datetime, timedelta
from typing import Any

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models
from django.utils import timezone

HOUR = timedelta(hours=1)


def derive_history(apps: Any, editor: Any) -> None:
    """Correct the stored savings, and work out past egress, waiting and space, for one dataset on one cache at a time."""
    Usage, Traffic, Source = (apps.get_model("hub", name) for name in ("Usage", "Traffic", "Source"))
    urls = dict(Source.objects.values_list("id", "url")) | {0: settings.WARMSET.store_url}
    local = {number for number, url in urls.items() if url.startswith("/")}
    for cache, dataset in list(Usage.objects.order_by().values_list("cache", "dataset").distinct()):
        hours = list(Usage.objects.filter(cache=cache, dataset=dataset).order_by("hour"))
        _correct_savings(apps, hours, local)
        _derive_holdings(apps, [row for row in hours if row.space_bytes])
    same = Usage.objects.filter(cache=models.OuterRef("cache"), hour=models.OuterRef("hour")).order_by()
    sums = same.values("cache").annotate(saved=models.Sum("saved_bytes")).values("saved")
    Traffic.objects.filter(models.Exists(same)).update(saved_bytes=models.Subquery(sums))
    _record_open_waits(apps)
    if editor.connection.vendor == "postgresql":  # The indexes come last, and cannot be made while checks are pending.
        editor.execute("SET CONSTRAINTS ALL IMMEDIATE")


def _correct_savings(apps: Any, hours: list[Any], local: set[int]) -> None:
    where = {"cache_id": hours[0].cache_id, "dataset_id": hours[0].dataset_id}
    placements = apps.get_model("hub", "Placement").objects.filter(cache=where["cache_id"])
    versions = list(
        placements.filter(version__dataset=where["dataset_id"]).values_list("version__bytes", "version__sources")
    )
    sizes = [size for size, _ in versions] or [0]
    remote = any(set(sources) - local for _, sources in versions)
    known, uses = _uses(apps, **where)
    old_total, net, peak, missed = sum(row.saved_bytes for row in hours), 0, 0, 0
    changed = []
    for row in hours:
        needed, before, old = 0, max(net, 0), row.saved_bytes
        while uses and uses[-1][0] < row.hour + HOUR:
            _, size, row_waited = uses.pop()
            needed, row.waited_milliseconds = needed + size, row.waited_milliseconds + row_waited
        # The runs of older hours have been deleted. This is exact if all of the dataset's versions have one size.
        needed += min(row.saved_bytes, max(row.hits - known[row.hour, True], 0) * max(sizes))
        missed += max(row.misses - known[row.hour, False], 0) * min(sizes)
        if row.fetched_bytes:
            needed, missed = needed + missed, 0
        net += needed - row.fetched_bytes
        peak, row.saved_bytes = max(peak, net), max(net, 0) - before
        row.egress_bytes, row.saved_egress_bytes = remote * row.fetched_bytes, remote * row.saved_bytes
        if old or needed or row.fetched_bytes or row.waited_milliseconds:
            changed.append(row)
    fields = ["saved_bytes", "egress_bytes", "saved_egress_bytes", "waited_milliseconds"]
    apps.get_model("hub", "Usage").objects.bulk_update(changed, fields, batch_size=100)
    apps.get_model("hub", "Balance").objects.create(
        **where, net_bytes=net, peak_bytes=peak, overstated_bytes=max(old_total - peak, 0), remote_share=remote
    )


def _uses(apps: Any, cache_id: int, dataset_id: int) -> tuple[Counter[Any], list[tuple[datetime, int, int]]]:
    """Return how many hits and misses of each hour are still recorded, and the time, bytes and wait of each use.

    The uses are those in which a run got its version, and the latest comes first.
    """
    inputs = apps.get_model("hub", "RunInput").objects
    misses = inputs.filter(run=models.OuterRef("run"), hit=False).order_by().values("run")
    parts = models.Subquery(misses.annotate(n=models.Count("version", distinct=True)).values("n"))
    rows = inputs.filter(placement__cache=cache_id, dataset=dataset_id).order_by()
    known: Counter[Any] = Counter()
    uses = {}
    fields = ("run", "version", "version__bytes", "hit", "run__started_at", "ready_at")
    for run, version, size, hit, started, ready, sharing in rows.values_list(*fields, parts):
        known[started.replace(minute=0, second=0, microsecond=0), hit] += 1
        if hit:
            uses[run, version] = (started, size, 0)
        elif ready:
            uses[run, version] = (ready, size, round(1000 * max((ready - started).total_seconds(), 0) / sharing))
    return known, sorted(uses.values(), reverse=True)


def _derive_holdings(apps: Any, hours: list[Any]) -> None:
    """Take each hour's peak for its space. It lasts over hours without a row, if nothing was evicted meanwhile."""
    if not hours:
        return
    Holding, now = apps.get_model("hub", "Holding"), timezone.now()
    cache, dataset = hours[0].cache_id, hours[0].dataset_id
    placements = apps.get_model("hub", "Placement").objects.filter(cache=cache, version__dataset=dataset)
    evictions = apps.get_model("hub", "Eviction").objects.filter(placement__in=placements)
    evictions_known_since = now - timedelta(seconds=settings.WARMSET.history_seconds)
    holdings: list[Any] = []
    for row in hours:
        last = holdings[-1] if holdings else None
        in_gap = last and evictions_known_since < last.end < row.hour
        if last and in_gap and not evictions.filter(created_at__range=(last.end - HOUR, row.hour)).exists():
            last.end = row.hour
        if not last or (last.end, last.bytes) != (row.hour, row.space_bytes):
            holdings.append(Holding(cache_id=cache, dataset_id=dataset, start=row.hour, bytes=row.space_bytes))
        holdings[-1].end = min(row.hour + HOUR, now)
    if placements.filter(state="ready").exists():
        holdings[-1].end = None
    Holding.objects.bulk_create(holdings, batch_size=100)


def _record_open_waits(apps: Any) -> None:
    waiting = apps.get_model("hub", "RunInput").objects.filter(hit=False, ready_at=None, run__state="running")
    by_run: dict[int, dict[int, int]] = defaultdict(dict)
    for run, version, number in waiting.values_list("run", "version", "id"):
        by_run[run][version] = number
    Wait = apps.get_model("hub", "Wait")
    Wait.objects.bulk_create(Wait(input_id=n, parts=len(ids)) for ids in by_run.values() for n in ids.values())


class Migration(migrations.Migration):
    dependencies = [
        ("hub", "0011_cache_history"),
    ]

    operations = [
        migrations.CreateModel(
            name="Price",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since", models.DateTimeField(unique=True)),
                ("currency", models.CharField(max_length=3)),
                ("egress_per_gb", models.DecimalField(decimal_places=6, max_digits=12)),
                ("storage_per_gb_month", models.DecimalField(decimal_places=6, max_digits=12)),
            ],
            options={
                "ordering": ["since"],
            },
        ),
        migrations.CreateModel(
            name="Wait",
            fields=[
                (
                    "input",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="hub.runinput",
                    ),
                ),
                ("parts", models.PositiveIntegerField()),
                ("timed", models.BooleanField(default=False)),
            ],
        ),
        migrations.AddField(
            model_name="usage",
            name="egress_bytes",
            field=models.BigIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="usage",
            name="saved_egress_bytes",
            field=models.BigIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="usage",
            name="waited_milliseconds",
            field=models.BigIntegerField(db_default=0, default=0),
        ),
        migrations.CreateModel(
            name="Balance",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("net_bytes", models.BigIntegerField(default=0)),
                ("peak_bytes", models.BigIntegerField(default=0)),
                ("overstated_bytes", models.BigIntegerField(default=0)),
                ("remote_share", models.FloatField(default=0)),
                (
                    "cache",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="hub.cache"
                    ),
                ),
                (
                    "dataset",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="hub.dataset"),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("cache", "dataset"), name="one_balance_per_pair")],
            },
        ),
        migrations.CreateModel(
            name="Holding",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("start", models.DateTimeField()),
                ("end", models.DateTimeField(null=True)),
                ("bytes", models.BigIntegerField()),
                (
                    "cache",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="hub.cache"
                    ),
                ),
                (
                    "dataset",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="hub.dataset"),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["cache", "end"], name="holdings_by_end")],
            },
        ),
        migrations.RunPython(derive_history, migrations.RunPython.noop),
    ]
