import re
from typing import Any

from django.db import migrations


def record_subsets(apps: Any, schema_editor: Any) -> None:
    """A subset has its parent's reference as its origin."""
    versions, descents = apps.get_model("hub", "Version").objects, apps.get_model("hub", "Descent").objects
    for number, origin in versions.filter(origin__contains="@v").values_list("id", "origin"):
        if match := re.fullmatch(r"([\w.-]+)/([\w.-]+)@v(\d+)", origin):
            parents = versions.filter(dataset__team__name=match[1], dataset__name=match[2], number=match[3])
            descents.bulk_create(descents.model(version_id=number, parent=each, how="subset") for each in parents)


class Migration(migrations.Migration):
    dependencies = [("hub", "0003_pipelines")]
    operations = [migrations.RunPython(record_subsets, migrations.RunPython.noop)]
