from typing import TypeVar

from django.db import IntegrityError, transaction

from hub import names
from hub.errors import Conflict
from hub.models import Cache, Cluster, Source, Team, Webhook

Named = TypeVar("Named", Cache, Cluster, Source, Team, Webhook)


def save_new(row: Named) -> Named:
    """Save something that an administrator has named. The database decides whether the name is free."""
    kind = type(row).__name__
    names.check_name(row.name, kind.lower())
    try:
        with transaction.atomic():
            row.save()
    except IntegrityError:
        raise Conflict("name_taken", f"{kind} {row.name} exists already. Pick another name.") from None
    return row
