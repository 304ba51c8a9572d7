"""The client's methods that list, tag and delete what is in the catalog."""

from collections.abc import Iterator
from typing import Any

from warmset import _settings, _version
from warmset._client.base import BaseClient
from warmset._errors import WarmsetError
from warmset._waiting import change_access
from warmset.results import (
    Card,
    Dataset,
    Diff,
    FileInfo,
    KeptVersion,
    Lineage,
    RenamedDataset,
    RevertedVersion,
    UntaggedVersion,
    VersionInfo,
)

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

    def diff(self, old: str, new: str, *, limit: int | None = None, rows: bool = False, key: str | None = None) -> Diff:
        """Compare two versions. `limit` is the most changes to list, and does not affect the counts.

        With `rows`, `tables` has the changed rows of the first ten changed tables. `key` is the column that identifies
        a row. By default it is detected.
        """

        def page(listed: int, **query: Any) -> Any:
            most = _PAGE_ROWS if limit is None else min(limit - listed, _PAGE_ROWS)
            return self._hub.get("versions/diff/", limit=most, **query)

        found = page(0, old=old, new=new)
        while found["next"] is not None and len(found["changes"]) != limit:
            more = page(len(found["changes"]), old=found["old"], new=found["new"], after=found["next"])
            found["changes"] += more["changes"]
            found["next"] = more["next"]
        tables = found.get("changed_tables", []) if rows or key else []
        return Diff(found | {"tables": [self._changed_rows(found, path, key) for path in tables]})

    def _changed_rows(self, diff: dict[str, Any], path: str, key: str | None) -> Any:
        try:
            return self._hub.get("versions/diff/rows/", old=diff["old"], new=diff["new"], path=path, key=key)
        except WarmsetError as error:  # The older version's source may have been overwritten, for one.
            return {"path": path, "problem": str(error)}

    def lineage(self, ref: str, *, depth: int = 10) -> Lineage:
        """Show what a version was made from and what was made from it, up to `depth` steps in each direction."""
        return Lineage(self._hub.get("versions/lineage/", ref=ref, depth=depth))

    def card(self, dataset: str, *, text: str | None = None) -> Card:
        """Return a dataset's card. With `text`, replace it first: an empty text erases it."""
        if text is None:
            return Card(self._hub.get("datasets/card/", dataset=dataset))
        return Card(self._hub.send("PUT", "datasets/card/", {"dataset": dataset, "text": text}))

    def tag(self, ref: str, tag: str, *, protected: bool | None = None) -> VersionInfo:
        """Give a version a tag, or move the tag to it. Only an owner can move or remove a `protected` tag."""
        return VersionInfo(self._hub.post("versions/tags/", ref=ref, tag=tag, protected=protected))

    def untag(self, ref: str) -> UntaggedVersion:
        """Remove the tag that `team/name@TAG` names, and return the version that had it."""
        return UntaggedVersion(self._hub.post("versions/untag/", ref=ref))

    def revert(self, ref: str, *, message: str | None = None) -> RevertedVersion:
        """Add a version with the files of `ref`, so that those are the latest again. No tag moves."""
        return RevertedVersion(self._hub.post("versions/revert/", ref=ref, message=message))

    def undelete(self, ref: str) -> list[VersionInfo]:
        """Bring back a deleted version. A dataset's name alone brings back all that its last deletion took."""
        reply = self._hub.post("versions/undelete/", ref=ref)
        for note in reply["notes"]:
            self._tell(note)
        return list(map(VersionInfo, reply["versions"]))

    def rename(self, old: str, new: str) -> RenamedDataset:
        """Rename a dataset within its team, and wait until its cached folders have moved. The old name still works."""
        request = {"dataset": old, "new_name": new}
        return RenamedDataset(change_access(self._hub, "POST", "datasets/rename/", request, progress=self._progress))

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
