"""One line of advice for a run whose reads are its bottleneck."""

from caching.volume.row_packs import MAX_FILE_BYTES
from hub.models import Placement, Run, RunInput
from hub.models.read_figures import ReadFigures

_MIN_SHARE = 0.5
_MIN_SECONDS = 1  # Less is not worth anyone's attention, whatever its share.
_MIN_LAKE_SHARE = 0.1  # The lake is so much slower than a cache that this share of the bytes can take most of the time.


def advice_for(run: Run) -> str:
    """Return the advice, or an empty text if reads took less than half of the readers' time."""
    reads, inputs = run.read_figures, list(run.inputs.all())
    if not (reads and inputs) or (reads.blocked_share or 0) < _MIN_SHARE or reads.blocked_seconds < _MIN_SECONDS:
        return ""
    return f"Reads are the bottleneck. {_remedy(run, reads, inputs)}"


def _remedy(run: Run, reads: ReadFigures, inputs: list[RunInput]) -> str:
    if missed := [item.placement for item in inputs if not item.hit and _is_miss_to_blame(run, reads, item)]:
        return _for_a_miss(max(missed, key=lambda placement: placement.version.whole.bytes))
    ref = max((item.placement.version for item in inputs), key=lambda version: version.files).ref
    if reads.bytes < reads.files * MAX_FILE_BYTES and 2 * reads.packed_files < reads.files:
        how = "copy them to the node with --local" if reads.whole_node else "this code will use them as it is"
        return f"Its files are small: keep them as packs with `warmset warm {ref} --packed`, and {how}."
    if reads.whole_node:
        return "If it reads its data more than once, copy that to the node's own disk with --local."
    return "Use more loader workers, so that more reads are in flight."


def _is_miss_to_blame(run: Run, reads: ReadFigures, item: RunInput) -> bool:
    """A miss does not explain slow reads if the fill was over before they began, or early in a long run."""
    from_lake = reads.by_origin["lake"].bytes
    if not (run.streams or from_lake):
        return False
    if item.placement.version.is_part or not item.ready_at or from_lake >= _MIN_LAKE_SHARE * reads.bytes:
        return True
    fill_seconds = (item.ready_at - run.started_at).total_seconds()
    return fill_seconds * run.node_count >= reads.blocked_seconds / 2


def _for_a_miss(placement: Placement) -> str:
    ref, error = placement.version.ref, placement.job.error if placement.job else None
    if placement.version.is_part:
        return f"Only a part of {ref} is cached, and the rest comes from the lake: raise cache_up_to."
    if error and error["code"] == "cache_full":
        return f"{ref} does not fit in the cache: set cache_up_to, to cache the part that does."
    return f"{ref} was not cached yet: next time, cache it beforehand with `warmset warm {ref}`."
