"""The code behind each step that a slice can name. These names are stored, so they stay."""

from hub.actions import caches, fills, imports, pushes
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
}
