import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("hub", "0002_bandwidth_limit"),
    ]

    operations = [
        migrations.CreateModel(
            name="Descent",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "how",
                    models.CharField(choices=[("run", "Run"), ("subset", "Subset"), ("base", "Base")], max_length=8),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Follow",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("request", models.JSONField()),
                ("origin", models.TextField()),
                ("every_seconds", models.BigIntegerField()),
                ("due_at", models.DateTimeField(db_index=True)),
                ("checked_at", models.DateTimeField()),
                ("problem", models.TextField(blank=True)),
            ],
            options={
                "ordering": ["dataset__team__name", "dataset__name"],
            },
        ),
        migrations.CreateModel(
            name="Rule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tag", models.CharField(max_length=64)),
                ("due_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("problem", models.TextField(blank=True)),
            ],
            options={
                "ordering": ["dataset__team__name", "dataset__name", "tag", "cluster__name"],
            },
        ),
        migrations.CreateModel(
            name="RunOutput",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("alias", models.CharField(max_length=64)),
                ("dataset_name", models.CharField(max_length=64)),
            ],
            options={
                "ordering": ["alias"],
            },
        ),
        migrations.RemoveConstraint(
            model_name="pin",
            name="one_pin_per_person",
        ),
        migrations.AddField(
            model_name="push",
            name="node",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="hub.node"
            ),
        ),
        migrations.AddField(
            model_name="push",
            name="pages",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="command",
            field=models.JSONField(db_default=[], default=list),
        ),
        migrations.AddField(
            model_name="run",
            name="expected_nodes",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="git_commit",
            field=models.CharField(blank=True, db_default="", max_length=64),
        ),
        migrations.AddField(
            model_name="run",
            name="git_dirty",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="run",
            name="sealed",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="descent",
            name="parent",
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="hub.version"),
        ),
        migrations.AddField(
            model_name="descent",
            name="run",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="hub.run"
            ),
        ),
        migrations.AddField(
            model_name="descent",
            name="version",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="hub.version"
            ),
        ),
        migrations.AddField(
            model_name="follow",
            name="dataset",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE, related_name="follow", to="hub.dataset"
            ),
        ),
        migrations.AddField(
            model_name="follow",
            name="job",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="hub.job"
            ),
        ),
        migrations.AddField(
            model_name="follow",
            name="user",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="follow",
            name="version",
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="hub.version"),
        ),
        migrations.AddField(
            model_name="rule",
            name="cluster",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="hub.cluster"),
        ),
        migrations.AddField(
            model_name="rule",
            name="dataset",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="rules", to="hub.dataset"
            ),
        ),
        migrations.AddField(
            model_name="rule",
            name="user",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="pin",
            name="rule",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="pins", to="hub.rule"
            ),
        ),
        migrations.AddConstraint(
            model_name="pin",
            constraint=models.UniqueConstraint(
                condition=models.Q(("rule", None)), fields=("placement", "user"), name="one_own_pin_per_person"
            ),
        ),
        migrations.AddField(
            model_name="runoutput",
            name="job",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="hub.job"
            ),
        ),
        migrations.AddField(
            model_name="runoutput",
            name="placement",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="hub.placement"
            ),
        ),
        migrations.AddField(
            model_name="runoutput",
            name="run",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="outputs", to="hub.run"),
        ),
        migrations.AddField(
            model_name="runoutput",
            name="team",
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="hub.team"),
        ),
        migrations.AddField(
            model_name="runoutput",
            name="version",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="hub.version"
            ),
        ),
        migrations.AddField(
            model_name="push",
            name="output",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="pushes", to="hub.runoutput"
            ),
        ),
        migrations.AddConstraint(
            model_name="descent",
            constraint=models.UniqueConstraint(fields=("version", "parent"), name="one_descent_per_pair"),
        ),
        migrations.AddConstraint(
            model_name="rule",
            constraint=models.UniqueConstraint(fields=("dataset", "tag", "cluster"), name="one_rule_per_tag"),
        ),
        migrations.AddConstraint(
            model_name="runoutput",
            constraint=models.UniqueConstraint(fields=("run", "alias"), name="one_output_per_alias"),
        ),
    ]
