"""Refusing to use a binding that is missing."""

from hub.errors import NotFound
from hub.models import Binding, Dataset, Experiment, User


def refusal(actor: User, experiment: Experiment, binding: Binding) -> NotFound:
    """Return the error for a binding that is missing, or whose dataset the actor may not read."""
    binding.readable = Dataset.objects.readable_by(actor).filter(id=binding.dataset_id).exists()
    return NotFound(
        f"Alias {binding.alias} of {experiment.full_name} is missing. {binding.problem} "
        f"Bind it again: warmset bind {experiment.full_name} {binding.alias}=REF"
    )
