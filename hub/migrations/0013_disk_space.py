from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("hub", "0012_reports"),
    ]

    operations = [
        migrations.AddField(
            model_name="cache",
            name="disk_bytes",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="cache",
            name="disk_free_bytes",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="cache",
            name="disk_free_inodes",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="cache",
            name="disk_inodes",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="cache",
            name="disk_measured_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="cache",
            name="measured_reserved_bytes",
            field=models.BigIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="cache",
            name="measured_used_bytes",
            field=models.BigIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="job",
            name="progress_samples",
            field=models.JSONField(db_default=[], default=list),
        ),
    ]
