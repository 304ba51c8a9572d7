import uuid

import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Binding",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("alias", models.CharField(max_length=64)),
                ("ref", models.CharField(max_length=210)),
            ],
            options={
                "ordering": ["alias"],
            },
        ),
        migrations.CreateModel(
            name="Cache",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=64)),
                ("uid", models.UUIDField(default=uuid.uuid4)),
                ("root", models.TextField()),
                ("managed", models.BooleanField(default=False)),
                ("networked", models.BooleanField(default=False)),
                ("trusted", models.BooleanField(default=False)),
                ("access_revision", models.BigIntegerField(default=0)),
                ("gated_revision", models.BigIntegerField(default=0)),
                ("gate_problem", models.TextField(blank=True)),
                ("capacity_bytes", models.BigIntegerField()),
                ("used_bytes", models.BigIntegerField(default=0)),
                ("reserved_bytes", models.BigIntegerField(default=0)),
                ("releasing_bytes", models.BigIntegerField(default=0)),
                ("stale_after_seconds", models.BigIntegerField(default=1209600)),
                ("grace_seconds", models.BigIntegerField(null=True)),
                ("high_watermark", models.PositiveSmallIntegerField(default=90)),
                ("low_watermark", models.PositiveSmallIntegerField(default=80)),
                (
                    "last_copy",
                    models.CharField(choices=[("hold", "Hold"), ("keep", "Keep")], default="hold", max_length=8),
                ),
                ("draining", models.BooleanField(default=False)),
                ("sees_reads", models.BooleanField(default=False)),
                ("nearly_full", models.BooleanField(default=False)),
                ("served_by", models.CharField(blank=True, max_length=8)),
                ("tended_at", models.DateTimeField(null=True)),
                ("swept_at", models.DateTimeField(null=True)),
                ("removed_at", models.DateTimeField(null=True)),
                ("prepared", models.BooleanField(default=False)),
                (
                    "health",
                    models.CharField(
                        choices=[("unknown", "Unknown"), ("ok", "Ok"), ("down", "Down")],
                        default="unknown",
                        max_length=16,
                    ),
                ),
                ("health_detail", models.TextField(blank=True)),
                ("checked_at", models.DateTimeField(null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="CacheAccess",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("endpoint", models.TextField(blank=True)),
                ("region", models.CharField(blank=True, max_length=64)),
                (
                    "credentials",
                    models.CharField(
                        blank=True,
                        choices=[("env", "Env"), ("ambient", "Ambient"), ("anonymous", "Anonymous")],
                        max_length=16,
                    ),
                ),
                ("sealed_keys", models.TextField(blank=True)),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Dataset",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=64)),
                ("last_number", models.PositiveIntegerField(default=0)),
                ("public", models.BooleanField(default=False)),
                ("gid", models.BigIntegerField(null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("deleted_at", models.DateTimeField(null=True)),
            ],
            options={
                "ordering": ["team__name", "name"],
            },
        ),
        migrations.CreateModel(
            name="Cluster",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Eviction",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("cause", models.CharField(max_length=16)),
                ("reason", models.TextField()),
                ("freed_bytes", models.BigIntegerField()),
                ("pending_bytes", models.BigIntegerField()),
                ("created_at", models.DateTimeField(auto_now_add=True, db_index=True)),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Experiment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "ordering": ["team__name", "name"],
            },
        ),
        migrations.CreateModel(
            name="Export",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("active", models.BooleanField(default=True)),
                ("generation", models.PositiveIntegerField(default=0)),
                ("revision", models.BigIntegerField()),
            ],
            options={
                "ordering": ["number"],
            },
        ),
        migrations.CreateModel(
            name="Grant",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("nodes", models.JSONField(default=list)),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(max_length=32)),
                ("subject", models.CharField(blank=True, max_length=250)),
                (
                    "state",
                    models.CharField(
                        choices=[("queued", "Queued"), ("running", "Running"), ("done", "Done"), ("failed", "Failed")],
                        default="queued",
                        max_length=16,
                    ),
                ),
                ("queue", models.CharField(max_length=80)),
                ("priority", models.SmallIntegerField(default=0)),
                ("args", models.JSONField(default=dict)),
                ("memo", models.JSONField(default=dict)),
                ("cleanup", models.CharField(blank=True, max_length=32)),
                ("result", models.JSONField(null=True)),
                ("error", models.JSONField(null=True)),
                ("note", models.TextField(blank=True)),
                ("total_files", models.BigIntegerField(null=True)),
                ("total_bytes", models.BigIntegerField(null=True)),
                ("done_files", models.BigIntegerField(default=0)),
                ("done_bytes", models.BigIntegerField(default=0)),
                ("fetched_bytes", models.BigIntegerField(default=0)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(db_index=True, null=True)),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Level",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("used_bytes", models.BigIntegerField()),
                ("capacity_bytes", models.BigIntegerField()),
            ],
            options={
                "ordering": ["at", "id"],
            },
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "role",
                    models.CharField(
                        choices=[("viewer", "Viewer"), ("member", "Member"), ("owner", "Owner")], max_length=16
                    ),
                ),
                ("from_sso", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Mount",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("nfs", models.TextField(blank=True)),
                ("folder", models.TextField()),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Node",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("host", models.CharField(blank=True, max_length=255)),
                ("exit_code", models.IntegerField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Pin",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("reason", models.TextField(blank=True)),
                ("until", models.DateTimeField(null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Placement",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("filling", "Filling"),
                            ("ready", "Ready"),
                            ("evicting", "Evicting"),
                            ("evicted", "Evicted"),
                            ("failed", "Failed"),
                        ],
                        default="queued",
                        max_length=16,
                    ),
                ),
                ("reserved_bytes", models.BigIntegerField(default=0)),
                ("ready_at", models.DateTimeField(null=True)),
                ("last_used_at", models.DateTimeField()),
                ("quiet_since", models.DateTimeField(null=True)),
                ("wanted_again", models.BooleanField(default=False)),
                ("hold", models.TextField(blank=True)),
                ("held_until", models.DateTimeField(null=True)),
                ("damaged", models.BooleanField(default=False)),
                ("verified_at", models.DateTimeField(null=True)),
                ("warned_at", models.DateTimeField(null=True)),
            ],
            options={
                "ordering": ["-last_used_at", "-id"],
            },
        ),
        migrations.CreateModel(
            name="Push",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("dataset_name", models.CharField(max_length=64)),
                ("tags", models.JSONField(default=list)),
                ("message", models.TextField(blank=True)),
                ("skip_invalid", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("touched_at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name="Quota",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("bytes", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Reply",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=64)),
                ("request", models.CharField(max_length=64)),
                ("sealed", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True, db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Route",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("folder", models.TextField()),
                ("nodes", models.JSONField(default=list)),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(blank=True, max_length=200)),
                ("joinable", models.BooleanField(default=False)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("running", "Running"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("lost", "Lost"),
                        ],
                        db_index=True,
                        default="running",
                        max_length=16,
                    ),
                ),
                ("exit_code", models.IntegerField(null=True)),
                ("params", models.JSONField(default=dict)),
                ("lease_seconds", models.PositiveIntegerField()),
                ("expires_at", models.DateTimeField()),
                ("started_at", models.DateTimeField(auto_now_add=True)),
                ("finished_at", models.DateTimeField(null=True)),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="RunInput",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("alias", models.CharField(max_length=64)),
                ("asked_for", models.CharField(max_length=210)),
                ("hit", models.BooleanField()),
                ("ready_at", models.DateTimeField(null=True)),
            ],
            options={
                "ordering": ["alias"],
            },
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                ("name", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("ran_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Share",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("holders", models.JSONField()),
                ("bytes", models.BigIntegerField()),
                ("inodes", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="SignInLink",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("fingerprint", models.CharField(max_length=64, unique=True)),
                ("expires_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="SignInTry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=64)),
                ("address", models.CharField(max_length=64)),
                ("at", models.DateTimeField(auto_now_add=True, db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Slice",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("step", models.CharField(max_length=32)),
                ("args", models.JSONField(default=dict)),
                ("wave", models.SmallIntegerField(default=0)),
                ("queue", models.CharField(max_length=80)),
                ("priority", models.SmallIntegerField(default=0)),
                (
                    "state",
                    models.CharField(
                        choices=[("blocked", "Blocked"), ("pending", "Pending"), ("running", "Running")],
                        default="blocked",
                        max_length=16,
                    ),
                ),
                ("not_before", models.DateTimeField(default=django.utils.timezone.now)),
                ("attempt", models.PositiveIntegerField(default=0)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("heartbeat_at", models.DateTimeField(null=True)),
                ("done_files", models.BigIntegerField(default=0)),
                ("done_bytes", models.BigIntegerField(default=0)),
                ("fetched_bytes", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Source",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("endpoint", models.TextField(blank=True)),
                ("region", models.CharField(blank=True, max_length=64)),
                (
                    "credentials",
                    models.CharField(
                        blank=True,
                        choices=[("env", "Env"), ("ambient", "Ambient"), ("anonymous", "Anonymous")],
                        max_length=16,
                    ),
                ),
                ("sealed_keys", models.TextField(blank=True)),
                ("name", models.CharField(max_length=64)),
                ("url", models.TextField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Tag",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=64)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Team",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=64)),
                ("gid", models.BigIntegerField(null=True)),
                ("sso_groups", models.JSONField(default=dict)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
                ("fingerprint", models.CharField(max_length=64, unique=True)),
                (
                    "scope",
                    models.CharField(
                        choices=[("read", "Read"), ("run", "Run"), ("write", "Write"), ("admin", "Admin")], max_length=8
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("expires_at", models.DateTimeField(null=True)),
                ("last_used_at", models.DateTimeField(null=True)),
                ("minute", models.BigIntegerField(default=0)),
                ("requests", models.BigIntegerField(default=0)),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Traffic",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("hour", models.DateTimeField()),
                ("hits", models.BigIntegerField(default=0)),
                ("misses", models.BigIntegerField(default=0)),
                ("fetched_bytes", models.BigIntegerField(default=0)),
                ("saved_bytes", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Usage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("hour", models.DateTimeField()),
                ("hits", models.BigIntegerField(default=0)),
                ("misses", models.BigIntegerField(default=0)),
                ("fetched_bytes", models.BigIntegerField(default=0)),
                ("saved_bytes", models.BigIntegerField(default=0)),
                ("space_bytes", models.BigIntegerField(default=0)),
            ],
            options={
                "ordering": ["-hour", "id"],
            },
        ),
        migrations.CreateModel(
            name="Version",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("digest", models.CharField(max_length=71)),
                ("files", models.BigIntegerField()),
                ("bytes", models.BigIntegerField()),
                ("message", models.TextField(blank=True)),
                ("origin", models.TextField(blank=True)),
                ("manifest", models.CharField(max_length=100)),
                ("outline", models.CharField(max_length=100)),
                ("sketch", models.BinaryField(default=models.BigIntegerField())),
                ("side_file", models.CharField(blank=True, max_length=100)),
                ("old_side_files", models.JSONField(default=list)),
                ("sources", models.JSONField(default=list)),
                ("sources_as_imported", models.JSONField(default=list)),
                ("unhashed", models.BigIntegerField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("deleted_at", models.DateTimeField(null=True)),
            ],
            options={
                "ordering": ["-number"],
            },
        ),
        migrations.CreateModel(
            name="Webhook",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=64)),
                ("host", models.TextField()),
                ("sealed", models.TextField()),
                ("events", models.JSONField()),
                ("last_error", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="User",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                ("last_login", models.DateTimeField(blank=True, null=True, verbose_name="last login")),
                ("username", models.CharField(max_length=150, unique=True)),
                ("is_admin", models.BooleanField(default=False)),
                ("admin_from_sso", models.BooleanField(default=False)),
                ("is_service", models.BooleanField(default=False)),
                ("sso_identity", models.CharField(blank=True, max_length=64)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("deleted_at", models.DateTimeField(null=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        django.db.models.functions.text.Lower("username"), name="one_user_per_name"
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("sso_identity", ""), _negated=True),
                        fields=("sso_identity",),
                        name="one_user_per_identity",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(auto_now_add=True, db_index=True)),
                ("token", models.BigIntegerField(null=True)),
                ("address", models.CharField(blank=True, max_length=64)),
                ("action", models.CharField(max_length=32)),
                ("subject", models.TextField()),
                ("details", models.JSONField(default=dict)),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="NfsServer",
            fields=[
                (
                    "cache",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="hub.cache",
                    ),
                ),
                ("revision", models.BigIntegerField()),
                ("seen_at", models.DateTimeField()),
            ],
        ),
        migrations.AddConstraint(
            model_name="cache",
            constraint=models.UniqueConstraint(
                django.db.models.functions.text.Lower("name"),
                condition=models.Q(("removed_at", None)),
                name="one_cache_per_name",
            ),
        ),
        migrations.AddField(
            model_name="cacheaccess",
            name="cache",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="accesses", to="hub.cache"
            ),
        ),
        migrations.CreateModel(
            name="Card",
            fields=[
                (
                    "dataset",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="card",
                        serialize=False,
                        to="hub.dataset",
                    ),
                ),
                ("text", models.TextField()),
                ("title", models.CharField(max_length=200)),
                ("keywords", models.TextField()),
                ("revision", models.PositiveIntegerField()),
                ("updated_at", models.DateTimeField(auto_now=True)),
            ],
        ),
        migrations.AddField(
            model_name="binding",
            name="dataset",
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="hub.dataset"),
        ),
        migrations.AddField(
            model_name="auditentry",
            name="dataset",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="hub.dataset",
            ),
        ),
        migrations.AddConstraint(
            model_name="cluster",
            constraint=models.UniqueConstraint(
                django.db.models.functions.text.Lower("name"), name="one_cluster_per_name"
            ),
        ),
        migrations.AddField(
            model_name="auditentry",
            name="cluster",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="hub.cluster",
            ),
        ),
        migrations.AddField(
            model_name="experiment",
            name="cluster",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="hub.cluster"
            ),
        ),
        migrations.AddField(
            model_name="binding",
            name="experiment",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="bindings", to="hub.experiment"
            ),
        ),
        migrations.AddField(
            model_name="export",
            name="cache",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="exports", to="hub.cache"
            ),
        ),
        migrations.AddField(
            model_name="export",
            name="dataset",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="exports", to="hub.dataset"
            ),
        ),
        migrations.AddField(
            model_name="grant",
            name="cluster",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="grants", to="hub.cluster"
            ),
        ),
        migrations.AddField(
            model_name="job",
            name="cache",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="jobs", to="hub.cache"
            ),
        ),
        migrations.AddField(
            model_name="job",
            name="user",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="eviction",
            name="job",
            field=models.OneToOneField(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="eviction", to="hub.job"
            ),
        ),
        migrations.AddField(
            model_name="level",
            name="cache",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="levels", to="hub.cache"),
        ),
        migrations.AddField(
            model_name="membership",
            name="user",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="memberships", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="mount",
            name="cache",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="mounts", to="hub.cache"),
        ),
        migrations.AddField(
            model_name="mount",
            name="cluster",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="mounts", to="hub.cluster"
            ),
        ),
        migrations.AddField(
            model_name="pin",
            name="user",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="placement",
            name="cache",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="placements", to="hub.cache"
            ),
        ),
        migrations.AddField(
            model_name="placement",
            name="job",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="placements", to="hub.job"
            ),
        ),
        migrations.AddField(
            model_name="pin",
            name="placement",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="pins", to="hub.placement"
            ),
        ),
        migrations.AddField(
            model_name="eviction",
            name="placement",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="evictions", to="hub.placement"
            ),
        ),
        migrations.AddField(
            model_name="push",
            name="job",
            field=models.OneToOneField(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="push", to="hub.job"
            ),
        ),
        migrations.AddField(
            model_name="push",
            name="user",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="pushes", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="quota",
            name="cache",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="quotas", to="hub.cache"),
        ),
        migrations.AddField(
            model_name="reply",
            name="user",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="route",
            name="cache",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="routes", to="hub.cache"),
        ),
        migrations.AddField(
            model_name="route",
            name="peer",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="hub.cache"),
        ),
        migrations.AddField(
            model_name="run",
            name="cluster",
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="hub.cluster"),
        ),
        migrations.AddField(
            model_name="run",
            name="experiment",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="runs", to="hub.experiment"
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="user",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="runs", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="node",
            name="run",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="nodes", to="hub.run"),
        ),
        migrations.AddField(
            model_name="runinput",
            name="dataset",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="run_inputs", to="hub.dataset"
            ),
        ),
        migrations.AddField(
            model_name="runinput",
            name="placement",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="run_inputs", to="hub.placement"
            ),
        ),
        migrations.AddField(
            model_name="runinput",
            name="run",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="inputs", to="hub.run"),
        ),
        migrations.AddField(
            model_name="share",
            name="cache",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="shares", to="hub.cache"),
        ),
        migrations.AddField(
            model_name="signinlink",
            name="user",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="sign_in_links", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="slice",
            name="job",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="slices", to="hub.job"),
        ),
        migrations.AddField(
            model_name="source",
            name="via",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="hub.cache"
            ),
        ),
        migrations.AddField(
            model_name="cacheaccess",
            name="source",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="accesses", to="hub.source"
            ),
        ),
        migrations.AddField(
            model_name="tag",
            name="dataset",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="tags", to="hub.dataset"),
        ),
        migrations.AddConstraint(
            model_name="team",
            constraint=models.UniqueConstraint(django.db.models.functions.text.Lower("name"), name="one_team_per_name"),
        ),
        migrations.AddField(
            model_name="source",
            name="teams",
            field=models.ManyToManyField(related_name="sources", to="hub.team"),
        ),
        migrations.AddField(
            model_name="share",
            name="team",
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="hub.team"),
        ),
        migrations.AddField(
            model_name="quota",
            name="team",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="hub.team"),
        ),
        migrations.AddField(
            model_name="push",
            name="team",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="hub.team"),
        ),
        migrations.AddField(
            model_name="membership",
            name="team",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="memberships", to="hub.team"
            ),
        ),
        migrations.AddField(
            model_name="job",
            name="team",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="hub.team"
            ),
        ),
        migrations.AddField(
            model_name="job",
            name="writes_for",
            field=models.ManyToManyField(related_name="writers", to="hub.team"),
        ),
        migrations.AddField(
            model_name="grant",
            name="team",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="grants", to="hub.team"),
        ),
        migrations.AddField(
            model_name="export",
            name="team",
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="hub.team"),
        ),
        migrations.AddField(
            model_name="experiment",
            name="team",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="experiments", to="hub.team"
            ),
        ),
        migrations.AddField(
            model_name="dataset",
            name="shared_with",
            field=models.ManyToManyField(related_name="shared_datasets", to="hub.team"),
        ),
        migrations.AddField(
            model_name="dataset",
            name="team",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="datasets", to="hub.team"
            ),
        ),
        migrations.AddField(
            model_name="auditentry",
            name="team",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="hub.team"
            ),
        ),
        migrations.AddField(
            model_name="token",
            name="user",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="tokens", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="traffic",
            name="cache",
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="hub.cache"),
        ),
        migrations.AddField(
            model_name="usage",
            name="cache",
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="hub.cache"),
        ),
        migrations.AddField(
            model_name="usage",
            name="dataset",
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="hub.dataset"),
        ),
        migrations.AddField(
            model_name="version",
            name="created_by",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="version",
            name="dataset",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="versions", to="hub.dataset"
            ),
        ),
        migrations.AddField(
            model_name="tag",
            name="version",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="tags", to="hub.version"),
        ),
        migrations.AddField(
            model_name="runinput",
            name="version",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="run_inputs", to="hub.version"
            ),
        ),
        migrations.AddField(
            model_name="push",
            name="base",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="hub.version"
            ),
        ),
        migrations.AddField(
            model_name="placement",
            name="version",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="placements", to="hub.version"
            ),
        ),
        migrations.AddConstraint(
            model_name="webhook",
            constraint=models.UniqueConstraint(
                django.db.models.functions.text.Lower("name"), name="one_webhook_per_name"
            ),
        ),
        migrations.AddField(
            model_name="card",
            name="updated_by",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddConstraint(
            model_name="binding",
            constraint=models.UniqueConstraint(fields=("experiment", "alias"), name="one_binding_per_alias"),
        ),
        migrations.AddIndex(
            model_name="level",
            index=models.Index(fields=["cache", "at"], name="levels_by_time"),
        ),
        migrations.AddConstraint(
            model_name="mount",
            constraint=models.UniqueConstraint(fields=("cluster", "cache"), name="one_mount_per_pair"),
        ),
        migrations.AddConstraint(
            model_name="pin",
            constraint=models.UniqueConstraint(fields=("placement", "user"), name="one_pin_per_person"),
        ),
        migrations.AddConstraint(
            model_name="reply",
            constraint=models.UniqueConstraint(fields=("user", "key"), name="one_reply_per_key"),
        ),
        migrations.AddConstraint(
            model_name="route",
            constraint=models.UniqueConstraint(fields=("cache", "peer"), name="one_route_per_pair"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["experiment", "-id"], name="runs_of_experiment"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("joinable", True)), fields=("user", "key"), name="one_run_per_key"
            ),
        ),
        migrations.AddIndex(
            model_name="slice",
            index=models.Index(fields=["state", "-priority", "id"], name="slices_to_claim"),
        ),
        migrations.AddIndex(
            model_name="slice",
            index=models.Index(fields=["job", "state", "wave"], name="slices_of_job"),
        ),
        migrations.AddConstraint(
            model_name="cacheaccess",
            constraint=models.UniqueConstraint(fields=("source", "cache"), name="one_access_per_pair"),
        ),
        migrations.AddConstraint(
            model_name="source",
            constraint=models.UniqueConstraint(
                django.db.models.functions.text.Lower("name"), name="one_source_per_name"
            ),
        ),
        migrations.AddConstraint(
            model_name="quota",
            constraint=models.UniqueConstraint(fields=("cache", "team"), name="one_quota_per_team"),
        ),
        migrations.AddConstraint(
            model_name="membership",
            constraint=models.UniqueConstraint(fields=("user", "team"), name="one_role_per_team"),
        ),
        migrations.AddConstraint(
            model_name="grant",
            constraint=models.UniqueConstraint(fields=("team", "cluster"), name="one_grant_per_pair"),
        ),
        migrations.AddConstraint(
            model_name="export",
            constraint=models.UniqueConstraint(fields=("cache", "number"), name="one_export_per_number"),
        ),
        migrations.AddConstraint(
            model_name="experiment",
            constraint=models.UniqueConstraint(
                models.F("team"), django.db.models.functions.text.Lower("name"), name="one_experiment_per_name"
            ),
        ),
        migrations.AddConstraint(
            model_name="dataset",
            constraint=models.UniqueConstraint(
                models.F("team"), django.db.models.functions.text.Lower("name"), name="one_dataset_per_name"
            ),
        ),
        migrations.AddConstraint(
            model_name="traffic",
            constraint=models.UniqueConstraint(fields=("hour", "cache"), name="one_total_per_hour"),
        ),
        migrations.AddConstraint(
            model_name="usage",
            constraint=models.UniqueConstraint(fields=("hour", "cache", "dataset"), name="one_row_per_hour"),
        ),
        migrations.AddConstraint(
            model_name="version",
            constraint=models.UniqueConstraint(fields=("dataset", "number"), name="one_version_per_number"),
        ),
        migrations.AddConstraint(
            model_name="tag",
            constraint=models.UniqueConstraint(fields=("dataset", "name"), name="one_version_per_tag"),
        ),
        migrations.AddIndex(
            model_name="runinput",
            index=models.Index(fields=["dataset", "-id"], name="uses_of_dataset"),
        ),
        migrations.AddConstraint(
            model_name="runinput",
            constraint=models.UniqueConstraint(fields=("run", "alias"), name="one_input_per_alias"),
        ),
        migrations.AddIndex(
            model_name="placement",
            index=models.Index(fields=["state", "cache", "last_used_at"], name="placements_by_use"),
        ),
        migrations.AddConstraint(
            model_name="placement",
            constraint=models.UniqueConstraint(fields=("version", "cache"), name="one_placement_per_pair"),
        ),
    ]
