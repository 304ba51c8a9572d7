"""One file per subject. Whatever belongs to a team is reached through its queryset's `visible_to`."""

from hub.models.audit import AuditEntry
from hub.models.caches import Cache, Cluster, Grant, Mount, Quota
from hub.models.datasets import Card, Dataset, Tag, Version
from hub.models.evictions import Eviction
from hub.models.experiments import Binding, Experiment
from hub.models.exports import Export, NfsServer
from hub.models.jobs import Job, Schedule, Slice
from hub.models.people import Membership, Role, Scope, SignInLink, SignInTry, Team, Token, User
from hub.models.pins import Pin
from hub.models.placements import Placement, Share
from hub.models.pushes import Push
from hub.models.replies import Reply
from hub.models.routes import Route
from hub.models.runs import Node, Run, RunInput
from hub.models.sources import CacheAccess, Source
from hub.models.usage import Level, Traffic, Usage
from hub.models.webhooks import Event, Webhook

__all__ = [
    "AuditEntry", "Binding", "Cache", "CacheAccess", "Card", "Cluster", "Dataset", "Event", "Eviction", "Experiment",
    "Export", "Grant", "Job", "Level", "Membership", "Mount", "NfsServer", "Node", "Pin", "Placement", "Push", "Quota",
    "Reply", "Role", "Route", "Run", "RunInput", "Schedule", "Scope", "Share", "SignInLink", "SignInTry", "Slice",
    "Source", "Tag", "Team", "Token", "Traffic", "Usage", "User", "Version", "Webhook",
]  # fmt: skip
