from itertools import groupby
from typing import Any

from django.db import migrations, models


def count_nodes(apps: Any, _: Any) -> None:
    runs, nodes = (apps.get_model("hub", name).objects for name in ("Run", "Node"))
    rows = nodes.order_by("run", "id").values_list("run", "host", "finished_at")
    for run, group in groupby(rows.iterator(), lambda row: row[0]):
        own = list(group)
        runs.filter(id=run).update(
            node_count=len(own),
            unfinished_nodes=sum(not finished_at for _, _, finished_at in own),
            hosts=list(dict.fromkeys(host for _, host, _ in own if host))[:100],
        )


class Migration(migrations.Migration):
    dependencies = [
        ("hub", "0005_kept_files"),
    ]

    operations = [
        migrations.AddField(
            model_name="node",
            name="handed_in",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="node",
            name="joined_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="node",
            name="launch",
            field=models.CharField(blank=True, db_default="", max_length=64),
        ),
        migrations.AddField(
            model_name="node",
            name="rank",
            field=models.CharField(blank=True, db_default="", max_length=64),
        ),
        migrations.AddField(
            model_name="node",
            name="replaced",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="node",
            name="seen_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="node",
            name="unnamed_beats_before",
            field=models.BigIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="run",
            name="hosts",
            field=models.JSONField(db_default=[], default=list),
        ),
        migrations.AddField(
            model_name="run",
            name="least_nodes",
            field=models.PositiveIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="run",
            name="node_count",
            field=models.PositiveIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="run",
            name="ranked",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="run",
            name="restarts",
            field=models.PositiveIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="run",
            name="retried_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="takeover_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="unfinished_nodes",
            field=models.PositiveIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="run",
            name="unnamed_beats",
            field=models.BigIntegerField(db_default=0, default=0),
        ),
        migrations.AddIndex(
            model_name="node",
            index=models.Index(fields=["run", "finished_at"], name="unfinished_nodes"),
        ),
        migrations.AddIndex(model_name="run", index=models.Index(fields=["takeover_at"], name="takeovers_due")),
        migrations.RunPython(count_nodes, migrations.RunPython.noop),
    ]
