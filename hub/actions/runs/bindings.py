"""Marking bindings as missing when their data goes, and refusing to use them until they are bound again."""

from collections.abc import Iterable

from caching.io.batches import batched
from hub.errors import NotFound
from hub.models import Binding, Dataset, Experiment, User


def mark_missing(ids: Iterable[int], cause: Binding.Missing) -> None:
    """The caller holds every cache's lock, so a binding that is being made either is among these or is refused."""
    for batch in batched(ids, 500):
        Binding.objects.filter(id__in=batch).update(missing=cause)


def refusal(actor: User, experiment: Experiment, binding: Binding) -> NotFound:
    """Return the error for a binding that is missing, or whose dataset the actor may not read."""
    binding.readable = Dataset.objects.readable_by(actor).filter(id=binding.dataset_id).exists()
    return NotFound(
        f"Alias {binding.alias} of {experiment.full_name} is missing. {binding.problem} "
        f"Bind it again: warmset bind {experiment.full_name} {binding.alias}=REF"
    )
