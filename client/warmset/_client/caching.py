"""The client's methods that put versions on caches, keep them there and remove them."""

from datetime import date, timedelta
from typing import Any, Literal, overload

from warmset._client.base import AnyPath, BaseClient, OneOrMore, absolute_address, as_list
from warmset._waiting import poll, wait_for_packs
from warmset.results import (
    ClusterRank,
    Eviction,
    ListedPlacement,
    Packing,
    Placement,
    Report,
    Rule,
    Verification,
    WarmPlan,
)


class CachingMethods(BaseClient):
    @overload
    def warm(
        self,
        ref: str,
        *,
        cluster: str | None = None,
        cache: str | None = None,
        wait: bool = False,
        seed: AnyPath | None = None,
        move: bool = False,
        packed: bool = False,
        dry_run: Literal[False] = False,
    ) -> Placement: ...

    @overload
    def warm(
        self,
        ref: str,
        *,
        cluster: str | None = None,
        cache: str | None = None,
        seed: AnyPath | None = None,
        move: bool = False,
        packed: bool = False,
        dry_run: Literal[True],
    ) -> WarmPlan: ...

    def warm(
        self,
        ref: str,
        *,
        cluster: str | None = None,
        cache: str | None = None,
        wait: bool = False,
        seed: AnyPath | None = None,
        move: bool = False,
        packed: bool = False,
        dry_run: bool = False,
    ) -> Placement | WarmPlan:
        """Cache a version on a cluster, or on one specific cache.

        Args:
            wait: Return only when the version is ready, and raise if the fill fails.
            seed: A folder, as the cache's workers see it, with a copy of the data. Only what it lacks is fetched.
            move: Move the seed's files into the cache instead of copying them. This is for administrators.
            packed: Also keep its small files as packs, which are faster to read. `wait` then waits for those too.
            dry_run: Only return what the fill would fetch and evict.

        Example:
            folder = hub.warm("vision/pets@gold", wait=True).path
        """
        request = {"ref": ref, **self._where(cluster, cache)}
        request |= {"seed": absolute_address(seed)} if seed else {}
        request |= {"move": True} if move else {}
        request |= {"packed": True} if packed else {}
        if dry_run:
            return WarmPlan(self._run_job("placements/preview/", f"Planning {ref}", **request))
        placement = self._warn_if_down(self._hub.post("placements/", **request))
        if wait:
            placement = self._wait_until_ready(placement)
            placement = wait_for_packs(self._hub, placement, progress=self._progress) if packed else placement
        return Placement(placement)

    def packing(self, dataset: str, packed: bool | None = None) -> Packing:
        """Return whether every warm and run of a dataset also asks for packs. With `packed`, change that first."""
        if packed is None:
            return Packing(self._hub.get("datasets/packing/", dataset=dataset))
        return Packing(self._hub.send("PUT", "datasets/packing/", {"dataset": dataset, "packed": packed}))

    def replicate(self, ref: str, copies: int, *, cluster: str | None = None, wait: bool = False) -> list[Placement]:
        """Cache a version on several caches of one cluster. New runs are spread over the copies."""
        cluster = cluster or self._hub.settings.cluster
        found = self._hub.post("placements/replicas/", ref=ref, copies=copies, cluster=cluster)["placements"]
        return [Placement(self._wait_until_ready(placement) if wait else placement) for placement in found]

    def path(self, ref: str, *, cluster: str | None = None, cache: str | None = None) -> Placement:
        """Return a cached version, which can be used as its folder. This takes no lease, so it can still be evicted."""
        return Placement(self._warn_if_down(self._hub.post("placements/path/", ref=ref, **self._where(cluster, cache))))

    def status(
        self, ref: str | None = None, *, cluster: str | None = None, cache: str | None = None
    ) -> list[ListedPlacement]:
        """List what is cached, on every cluster unless you name one. `ref` is one version, or a dataset's name."""
        rows = self._hub.rows("placements/", cluster=cluster, cache=cache)
        if ref is not None:
            version = self._hub.get("versions/resolve/", ref=ref)["ref"]
            wanted = version if "@" in str(ref) else version.partition("@")[0]
            rows = (row for row in rows if wanted in (row["ref"], row["ref"].partition("@")[0]))
        return list(map(ListedPlacement, rows))

    def where(self, *refs: str) -> list[ClusterRank]:
        """Rank your clusters by how much of these versions they have cached, best first."""
        return list(map(ClusterRank, self._hub.post("placements/where/", refs=refs)["clusters"]))

    def pin(
        self,
        ref: str,
        *,
        cluster: str | None = None,
        cache: str | None = None,
        reason: str | None = None,
        until: str | date | timedelta | None = None,
    ) -> Placement:
        """Cache a version, and protect it from eviction. `until` is a date, a time, or a duration such as "7d"."""
        where = self._where(cluster, cache)
        return Placement(self._hub.post("placements/pin/", ref=ref, reason=reason, until=until, **where))

    def unpin(self, ref: str, *, cluster: str | None = None, cache: str | None = None) -> Placement:
        """Remove your pin from a version."""
        return Placement(self._hub.post("placements/unpin/", ref=ref, **self._where(cluster, cache)))

    def evict(
        self,
        ref: str,
        *,
        cluster: str | None = None,
        cache: str | None = None,
        force: bool = False,
        packs: bool = False,
    ) -> Eviction:
        """Remove a version from a cache. `force` evicts it even if it is pinned or the last copy.

        With `packs`, remove only its packs.
        """
        where = self._where(cluster, cache) | ({"packs": True} if packs else {})
        return Eviction(self._run_job("placements/evict/", f"Evicting {ref}", ref=ref, force=force, **where))

    def cancel(self, ref: str, *, cluster: str | None = None, cache: str | None = None) -> Placement:
        """Stop caching a version. The files fetched so far are kept for a while, and `warm` resumes from them."""
        first = self._hub.post("placements/cancel/", ref=ref, **self._where(cluster, cache))
        states = poll(self._hub, f"placements/{first['id']}/", first)
        # While the fill is stopping, the placement has the cancellation as its error but is not yet `failed`.
        return Placement(next(state for state in states if state["state"] == "failed" or not state["error"]))

    def verify(
        self, ref: str, *, cluster: str | None = None, cache: str | None = None, repair: bool = False
    ) -> Verification:
        """Check a cached version for damaged files. Damage is not an error: read `damaged` in the result."""
        where = self._where(cluster, cache)
        return Verification(self._run_job("placements/verify/", f"Checking {ref}", ref=ref, repair=repair, **where))

    def rule_add(self, ref: str, *, clusters: OneOrMore = ()) -> list[Rule]:
        """Keep whichever version a tag names, or a dataset's latest version, cached and pinned."""
        names = as_list(clusters) or as_list(self._hub.settings.cluster or ())
        return list(map(Rule, self._hub.post("rules/", ref=ref, clusters=names)["rules"]))

    def rule_ls(self) -> list[Rule]:
        """List the rules, and the version that each one pins."""
        return list(map(Rule, self._hub.rows("rules/")))

    def rule_rm(self, ref: str, *, clusters: OneOrMore = ()) -> list[str]:
        """Remove a rule from some clusters, or from all. Return the clusters that it was removed from."""
        return list(self._hub.post("rules/remove/", ref=ref, clusters=as_list(clusters))["clusters"])

    def report(
        self,
        *,
        by: Literal["team", "dataset", "cache"] = "team",
        since: str | date | timedelta | None = None,
        until: str | date | timedelta | None = None,
    ) -> Report:
        """Return totals of space, traffic, waiting and cost, for the datasets of your teams.

        Args:
            by: What each row stands for.
            since: A date or a time, in UTC unless it has a zone, or a duration back from now such as "7d".
                The default is 30 days before the end.
            until: The same for the end. A date is included. The default is now.
        """
        start, end = (
            f"{at.total_seconds():.0f}s" if isinstance(at, timedelta) else at and str(at) for at in (since, until)
        )
        return Report(self._hub.get("report/", by=by, since=start, until=end))

    def _warn_if_down(self, placement: dict[str, Any]) -> dict[str, Any]:
        if placement.get("cache_down"):
            self._tell(f"Warning: cache {placement['cache']} is down. `warmset cache ls` says why.")
        return placement
