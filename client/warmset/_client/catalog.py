"""The client's methods that list, tag and delete what is in the catalog."""

from collections.abc import Iterator
from typing import Any

from warmset import _settings, _version
from warmset._client.base import BaseClient
from warmset.results import Card, Dataset, Diff, FileInfo, KeptVersion, Lineage, VersionInfo

_PAGE_ROWS = 1000


class CatalogMethods(BaseClient):
    def ls(self, team: str | None = None) -> list[Dataset]:
        """List the datasets that you can read, or one team's."""
        return list(map(Dataset, self._hub.rows("datasets/", team=team)))

    def versions(self, dataset: str) -> list[VersionInfo]:
        """List a dataset's versions, newest first."""
        return list(map(VersionInfo, self._hub.rows("versions/", dataset=dataset)))

    def version(self, ref: str) -> _version.Version:
        """Look up one version, as `warmset.version` does."""
        with _settings.overridden(self._hub.settings):
            return _version.version(ref)

    def files(self, ref: str, *, prefix: str | None = None) -> Iterator[FileInfo]:
        """Iterate over a version's files in path order. They are fetched in pages, as you go."""
        fixed = self._hub.get("versions/resolve/", ref=ref)["ref"]
        return map(FileInfo, self._hub.rows("versions/files/", ref=fixed, prefix=prefix))

    def diff(self, old: str, new: str, *, limit: int | None = None) -> Diff:
        """Compare two versions. `limit` is the most changes to list, and does not affect the counts."""

        def page(listed: int, **query: Any) -> Any:
            rows = _PAGE_ROWS if limit is None else min(limit - listed, _PAGE_ROWS)
            return self._hub.get("versions/diff/", limit=rows, **query)

        found = page(0, old=old, new=new)
        while found["next"] is not None and len(found["changes"]) != limit:
            more = page(len(found["changes"]), old=found["old"], new=found["new"], after=found["next"])
            found["changes"] += more["changes"]
            found["next"] = more["next"]
        return Diff(found)

    def lineage(self, ref: str, *, depth: int = 10) -> Lineage:
        """Show what a version was made from and what was made from it, up to `depth` steps in each direction."""
        return Lineage(self._hub.get("versions/lineage/", ref=ref, depth=depth))

    def card(self, dataset: str, *, text: str | None = None) -> Card:
        """Return a dataset's card. With `text`, replace it first: an empty text erases it."""
        if text is None:
            return Card(self._hub.get("datasets/card/", dataset=dataset))
        return Card(self._hub.send("PUT", "datasets/card/", {"dataset": dataset, "text": text}))

    def tag(self, ref: str, tag: str) -> VersionInfo:
        """Give a version a tag, or move the tag to it."""
        return VersionInfo(self._hub.post("versions/tags/", ref=ref, tag=tag))

    def keep(self, ref: str) -> KeptVersion:
        """Copy a version into the hub's store, so that it can be cached even if its source changes."""
        return KeptVersion(self._run_job("versions/keep/", f"Saving {ref}", ref=ref))

    def delete(self, ref: str, *, dataset: bool = False, dry_run: bool = False) -> list[str]:
        """Delete a version, or with `dataset` every version of the dataset `ref`. Return the deleted references.

        With `dry_run`, delete nothing, and return a line for each thing that depends on it.
        """
        route = "datasets/delete/" if dataset else "versions/delete/"
        request: dict[str, Any] = {"dataset" if dataset else "ref": ref}
        if dry_run:
            return list(self._hub.get(route, **request)["dependents"])
        reply = self._hub.post(route, **request)
        for dependent in reply.get("dependents", ()):
            self._tell(dependent)
        return list(reply["deleted"])
