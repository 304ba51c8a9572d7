import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("hub", "0017_pack_sets"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="version",
            name="one_version_per_number",
        ),
        migrations.AddField(
            model_name="version",
            name="part_limit",
            field=models.BigIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="version",
            name="part_of",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="hub.version"
            ),
        ),
        migrations.AddConstraint(
            model_name="version",
            constraint=models.UniqueConstraint(
                condition=models.Q(("part_of", None)), fields=("dataset", "number"), name="one_version_per_number"
            ),
        ),
    ]
