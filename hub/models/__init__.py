"""The models, with one module for each subject. Reach anything that a team owns through its queryset's `visible_to`."""

from hub.models.audit import AuditEntry
from hub.models.cache_history import PlacementEvent, PolicyRecord, VersionFootprint
from hub.models.caches import Cache, Cluster, Grant, Mount, Quota
from hub.models.datasets import Card, Dataset, FormerDatasetName, Tag, Version
from hub.models.evictions import Eviction
from hub.models.experiments import Binding, Experiment, FormerName
from hub.models.exports import Export, NfsServer
from hub.models.follows import Follow
from hub.models.jobs import Job, Schedule, Slice
from hub.models.kept_files import KeptFiles
from hub.models.lineage import Descent
from hub.models.orphans import Orphan
from hub.models.pack_sets import PackSet
from hub.models.people import Membership, Role, S3Key, Scope, SignInLink, SignInTry, Team, Token, User
from hub.models.pins import Pin
from hub.models.placements import Placement, Share
from hub.models.prices import Price
from hub.models.pushes import Push
from hub.models.read_figures import ClusterReads
from hub.models.replies import Reply
from hub.models.routes import Route
from hub.models.rules import Rule
from hub.models.runs import Node, Run, RunInput, RunOutput
from hub.models.sources import CacheAccess, Source
from hub.models.usage import Balance, Holding, Level, Traffic, Usage, Wait
from hub.models.webhooks import Event, Webhook

__all__ = [
    "AuditEntry",
    "Balance",
    "Binding",
    "Cache",
    "CacheAccess",
    "Card",
    "Cluster",
    "ClusterReads",
    "Dataset",
    "Descent",
    "Event",
    "Eviction",
    "Experiment",
    "Export",
    "Follow",
    "FormerDatasetName",
    "FormerName",
    "Grant",
    "Holding",
    "Job",
    "KeptFiles",
    "Level",
    "Membership",
    "Mount",
    "NfsServer",
    "Node",
    "Orphan",
    "PackSet",
    "Pin",
    "Placement",
    "PlacementEvent",
    "PolicyRecord",
    "Price",
    "Push",
    "Quota",
    "Reply",
    "Role",
    "Route",
    "Rule",
    "Run",
    "RunInput",
    "RunOutput",
    "S3Key",
    "Schedule",
    "Scope",
    "Share",
    "SignInLink",
    "SignInTry",
    "Slice",
    "Source",
    "Tag",
    "Team",
    "Token",
    "Traffic",
    "Usage",
    "User",
    "Version",
    "VersionFootprint",
    "Wait",
    "Webhook",
]  # fmt: skip
