"""The code behind each step that a slice can name. These names are stored, so they stay."""

from hub.actions import (
    admission,
    caches,
    collection,
    evictions,
    fills,
    imports,
    last_copies,
    previews,
    pushes,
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
    "preview": previews.run_preview,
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
