"""One file per subject. Whatever belongs to a team is reached through its queryset's `visible_to`."""

from hub.models.caches import Cache, Cluster, Mount, Quota
from hub.models.datasets import Dataset, Tag, Version
from hub.models.evictions import Eviction
from hub.models.experiments import Binding, Experiment
from hub.models.jobs import Job, Schedule, Slice
from hub.models.people import Membership, Role, SignInLink, Team, Token, User
from hub.models.pins import Pin
from hub.models.placements import Placement, Share
from hub.models.pushes import Push
from hub.models.replies import Reply
from hub.models.runs import Node, Run, RunInput
from hub.models.sources import Source
from hub.models.usage import Usage
from hub.models.webhooks import Event, Webhook

__all__ = [
    "Binding", "Cache", "Cluster", "Dataset", "Event", "Eviction", "Experiment", "Job", "Membership", "Mount", "Node",
    "Pin", "Placement", "Push", "Quota", "Reply", "Role", "Run", "RunInput", "Schedule", "Share", "SignInLink", "Slice",
    "Source", "Tag", "Team", "Token", "Usage", "User", "Version", "Webhook",
]  # fmt: skip
