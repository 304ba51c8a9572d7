"""Sources, with their credentials and bandwidth limits."""

import time
from typing import Self

from django.db import models, transaction
from django.db.models.functions import Lower

from caching import sources
from caching.errors import quoted
from caching.sources.addresses import azure_account
from hub import crypto
from hub.errors import NotFound
from hub.models.caches import Cache
from hub.models.jobs import HUB_QUEUE
from hub.models.people import Team, User

UNLIMITED_BATCH_BYTES = 2**28  # A reader with no limit checks again for one after this many bytes.


class SourceQuerySet(models.QuerySet["Source"]):
    def visible_to(self, user: User) -> Self:
        return self.all() if user.is_admin else self.filter(teams__in=Team.objects.visible_to(user)).distinct()

    def named(self, name: str) -> "Source":
        if source := self.filter(name__iexact=name).first():
            return source
        raise NotFound(f"There is no source {quoted(name)}. See them with `warmset source ls`.")

    def numbered(self, source_id: int) -> "Source":
        """Return the source that a manifest or a job names, or raise NotFound."""
        if source := self.filter(id=source_id).first():
            return source
        raise NotFound("A source that this needs was removed meanwhile. Try again.")

    def covering(self, address: sources.Address) -> "Source":
        """Return the narrowest source that contains `address`, and the newest if several tie, or raise NotFound."""
        holders = [source for source in self if source.covers(address)]
        if not holders:
            account = f" in account {azure_account(address.endpoint)}" if address.endpoint else ""
            raise NotFound(
                f"No source that you may use covers {quoted(str(address))}{account}. An administrator registers one "
                "with `warmset source add NAME URL`, and opens it to a team with `warmset grant TEAM --source NAME`."
            )
        return max(holders, key=lambda source: (len(source.url), source.id))

    def reserve(self, source_id: int, size: int, more: int = 0) -> tuple[int, float]:
        """Reserve bandwidth from the rate limiter that all workers share, which is stored in the source's row.

        Return the bytes granted, and the seconds to wait before reading them. The grant is at least `size`, and
        includes some of `more` if the limit allows.
        """
        row = self.filter(id=source_id)
        if not row.exclude(bandwidth_limit=None).exists():
            return max(size, UNLIMITED_BATCH_BYTES), 0
        with transaction.atomic():
            limit, booked = row.select_for_update(no_key=True).values_list("bandwidth_limit", "booked_until").get()
            if not limit:
                return size, 0
            granted, now = size + min(more, limit // 10), time.time()
            row.update(booked_until=max(now, booked) + granted / limit)
        return granted, max(booked - now, 0)


class Access(models.Model):
    """The endpoint and credentials with which a source is reached."""

    class Credentials(models.TextChoices):
        ENV = "env"
        AMBIENT = "ambient"
        ANONYMOUS = "anonymous"

    endpoint = models.TextField(blank=True)
    region = models.CharField(max_length=64, blank=True)
    credentials = models.CharField(max_length=16, choices=Credentials, blank=True)
    sealed_keys = models.TextField(blank=True)
    keys_expire_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True


class Source(Access):
    name = models.CharField(max_length=64)
    url = models.TextField()
    via = models.ForeignKey(Cache, models.PROTECT, null=True, related_name="+")
    teams = models.ManyToManyField(Team, related_name="sources")
    bandwidth_limit = models.BigIntegerField(null=True)  # Bytes per second, for all workers together.
    # The rate limiter's state: the Unix time until which the bandwidth is already reserved.
    booked_until = models.FloatField(db_default=0)
    requester_pays = models.BooleanField(default=False, db_default=False)
    fallback_reads = models.BigIntegerField(default=0, db_default=0)  # Reads that needed the slower S3 client.
    created_at = models.DateTimeField(auto_now_add=True)

    objects = SourceQuerySet.as_manager()

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(Lower("name"), name="one_source_per_name")]

    @property
    def queue(self) -> str:
        return self.via.queue if self.via else HUB_QUEUE

    def covers(self, address: sources.Address) -> bool:
        """Containers of one name may exist in many Azure accounts, so an account that the address names must match."""
        in_account = not address.endpoint or azure_account(address.endpoint) == azure_account(self.endpoint)
        return in_account and sources.parse_address(self.url).covers(address)

    def open(self, cache: Cache | None = None) -> sources.Source:
        """Open the source for reading. If `cache` has its own credentials or endpoint for it, use those."""
        return self.open_with(self.accesses.filter(cache=cache).first() if cache else None)

    def open_with(self, own: "CacheAccess | None") -> sources.Source:
        """Open the source with a cache's own settings, or else with its own. Neither need be saved."""
        access, name = (own, f"{self.name} --cache {own.cache.name}") if own else (self, self.name)
        keys = crypto.unseal(access.sealed_keys, f"The keys of source {name}") if access.sealed_keys else {}
        place = {"endpoint": access.endpoint or self.endpoint, "region": access.region or self.region}
        place |= {"requester_pays": "yes"} if self.requester_pays else {}
        return sources.open_source(self.id, name, self.url, {"credentials": access.credentials, **place, **keys})


class CacheAccess(Access):
    """One cache's own credentials for a source, and perhaps its own endpoint."""

    source = models.ForeignKey(Source, models.CASCADE, related_name="accesses")
    cache = models.ForeignKey(Cache, models.CASCADE, related_name="accesses")

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["source", "cache"], name="one_access_per_pair")]
