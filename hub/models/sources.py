import time
from typing import Self

from django.db import models, transaction
from django.db.models.functions import Lower

from caching import sources
from caching.errors import show
from hub import crypto
from hub.errors import NotFound
from hub.models.caches import Cache
from hub.models.jobs import HUB_QUEUE
from hub.models.people import Team, User

UNLIMITED_GRANT = 2**28  # After this many bytes, a reader looks whether a limit has been set meanwhile.


class SourceQuerySet(models.QuerySet["Source"]):
    def visible_to(self, user: User) -> Self:
        return self.all() if user.is_admin else self.filter(teams__in=Team.objects.visible_to(user)).distinct()

    def named(self, name: str) -> "Source":
        if source := self.filter(name__iexact=name).first():
            return source
        raise NotFound(f"There is no source {show(name)}. See them with `warmset source ls`.")

    def covering(self, address: sources.Address) -> "Source":
        """The narrowest source that holds `address`, and the newest of equals."""
        holders = [source for source in self if sources.parse_address(source.url).covers(address)]
        if not holders:
            raise NotFound(
                f"No source that you may use covers {show(str(address))}. An administrator registers one with "
                "`warmset source add NAME URL`, and opens it to a team with `warmset grant TEAM --source NAME`."
            )
        return max(holders, key=lambda source: (len(source.url), source.id))

    def reserve(self, source_id: int, size: int, more: int = 0) -> tuple[int, float]:
        """Book the source's next free stretch of time. Returns at least `size` bytes, and the seconds to wait."""
        row = self.filter(id=source_id)
        if not row.exclude(bandwidth_limit=None).exists():
            return max(size, UNLIMITED_GRANT), 0
        with transaction.atomic():
            limit, booked = row.select_for_update(no_key=True).values_list("bandwidth_limit", "booked_until").get()
            if not limit:
                return size, 0
            granted, now = size + min(more, limit // 10), time.time()
            row.update(booked_until=max(now, booked) + granted / limit)
        return granted, max(booked - now, 0)


class Access(models.Model):
    """How a source is reached."""

    class Credentials(models.TextChoices):
        ENV = "env"
        AMBIENT = "ambient"
        ANONYMOUS = "anonymous"

    endpoint = models.TextField(blank=True)
    region = models.CharField(max_length=64, blank=True)
    credentials = models.CharField(max_length=16, choices=Credentials, blank=True)
    sealed_keys = models.TextField(blank=True)

    class Meta:
        abstract = True


class Source(Access):
    name = models.CharField(max_length=64)
    url = models.TextField()
    via = models.ForeignKey(Cache, models.PROTECT, null=True, related_name="+")
    teams = models.ManyToManyField(Team, related_name="sources")
    bandwidth_limit = models.BigIntegerField(null=True)  # Bytes per second, for all workers together.
    booked_until = models.FloatField(db_default=0)  # Since 1970: when the reads allowed so far have used that up.
    created_at = models.DateTimeField(auto_now_add=True)

    objects = SourceQuerySet.as_manager()

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(Lower("name"), name="one_source_per_name")]

    @property
    def queue(self) -> str:
        return self.via.queue if self.via else HUB_QUEUE

    def open(self, cache: Cache | None = None) -> sources.Source:
        """As the workers of `cache` reach it."""
        own = self.accesses.filter(cache=cache).first() if cache else None
        access, name = (own, f"{self.name} --cache {own.cache.name}") if own else (self, self.name)
        keys = crypto.unseal(access.sealed_keys, f"The keys of source {name}") if access.sealed_keys else {}
        place = {"endpoint": access.endpoint or self.endpoint, "region": access.region or self.region}
        return sources.open_source(self.id, name, self.url, {"credentials": access.credentials, **place, **keys})


class CacheAccess(Access):
    """One cache's own credentials for a source, and perhaps its own endpoint."""

    source = models.ForeignKey(Source, models.CASCADE, related_name="accesses")
    cache = models.ForeignKey(Cache, models.CASCADE, related_name="accesses")

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["source", "cache"], name="one_access_per_pair")]
