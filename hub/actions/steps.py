"""The code behind each step that a slice can name. These names are stored, so they stay."""

from hub.actions import (
    admission,
    adoption,
    caches,
    collection,
    dry_runs,
    evictions,
    fills,
    gates,
    imports,
    last_copies,
    pushes,
    sources,
    tending,
    verification,
    webhooks,
)
from hub.jobs.running import Steps

STEPS: Steps = {
    "import": imports.run_import,
    "push": pushes.run_push,
    "check": caches.run_check,
    "plan": fills.plan,
    "admit": fills.admit,
    "transfer": fills.transfer,
    "publish": fills.publish,
    "abandon": fills.abandon,
    "await_room": admission.await_room,
    "preview": dry_runs.run_preview,
    "probe": sources.run_probe,
    "ping": lambda attempt: None,  # That a worker takes it is the answer.
    "adopt": adoption.adopt,
    "gate": gates.run_gate,
    "access": gates.await_access,
    "tend": tending.run_tend,
    "prune": tending.run_prune,
    "evict": evictions.run_evict,
    "remove": evictions.remove,
    "sweep": evictions.sweep,
    "await_evictions": evictions.await_evictions,
    "keep": last_copies.run_keep,
    "check_files": verification.check_files,
    "mend": verification.mend,
    "collect": collection.run_collection,
    "webhook": webhooks.deliver,
}
