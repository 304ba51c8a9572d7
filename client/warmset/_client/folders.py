"""The client's methods that move files between a local folder and the hub."""

from collections.abc import Iterable
from typing import Literal, overload

from warmset._client.base import AnyPath, BaseClient, OneOrMore, as_list, local_folder
from warmset._errors import local_file_errors
from warmset.results import PushedVersion, PushPlan, WorkingCopy


class FolderMethods(BaseClient):
    @local_file_errors()
    def get(
        self,
        ref: str,
        folder: AnyPath,
        *,
        include: OneOrMore = (),
        exclude: OneOrMore = (),
        discard: AnyPath | Iterable[AnyPath] = (),
        force: bool = False,
    ) -> WorkingCopy:
        """Download a version as a writable working copy, or update one. Only the difference is fetched.

        Args:
            include: Globs, by .gitignore rules, of the only paths to take. `exclude` leaves paths out.
            discard: Files or folders of the version in which your changes are undone.
            force: Undo all your edits and deletions, and replace what is in the way.

        Example:
            labels = pandas.read_csv(Path(hub.get("vision/pets", "pets", include="*.csv"), "labels.csv"))
        """
        from warmset import _working_copy

        got = _working_copy.get(
            self._hub,
            ref,
            local_folder(folder),
            include=as_list(include),
            exclude=as_list(exclude),
            discard=as_list(discard),
            force=force,
            progress=self._progress,
        )
        for warning in got["warnings"]:
            self._tell(f"Warning: {warning}")
        return WorkingCopy(got)

    @overload
    def push(
        self,
        dataset: str,
        folder: AnyPath,
        *,
        tags: OneOrMore = (),
        message: str | None = None,
        exclude: OneOrMore = (),
        follow_links: bool = False,
        skip_invalid: bool = False,
        base: str | None = None,
        remove_from: AnyPath | Iterable[AnyPath] = (),
        columns: OneOrMore = (),
        force: bool = False,
        resend: bool = False,
        if_latest: bool = False,
        dry_run: Literal[False] = False,
    ) -> PushedVersion: ...

    @overload
    def push(
        self,
        dataset: str,
        folder: AnyPath,
        *,
        tags: OneOrMore = (),
        message: str | None = None,
        exclude: OneOrMore = (),
        follow_links: bool = False,
        skip_invalid: bool = False,
        base: str | None = None,
        remove_from: AnyPath | Iterable[AnyPath] = (),
        columns: OneOrMore = (),
        force: bool = False,
        resend: bool = False,
        if_latest: bool = False,
        dry_run: Literal[True],
    ) -> PushPlan: ...

    @local_file_errors()
    def push(
        self,
        dataset: str,
        folder: AnyPath,
        *,
        tags: OneOrMore = (),
        message: str | None = None,
        exclude: OneOrMore = (),
        follow_links: bool = False,
        skip_invalid: bool = False,
        base: str | None = None,
        remove_from: AnyPath | Iterable[AnyPath] = (),
        columns: OneOrMore = (),
        force: bool = False,
        resend: bool = False,
        if_latest: bool = False,
        dry_run: bool = False,
    ) -> PushedVersion | PushPlan:
        """Upload a folder as a new version. From a working copy, only your changes are applied to the latest version.

        Args:
            exclude: Globs of paths to leave out, as in the folder's .warmsetignore.
            follow_links: Also take the files that links point to outside the folder.
            skip_invalid: Skip paths that cannot be stored as files, instead of failing.
            base: A version to start from. The folder then holds only what is added or changed.
            remove_from: With `base`, lists of paths to remove. `columns` chooses their column of paths.
            force: In a working copy, replace the files that others have changed meanwhile.
            resend: In a working copy, also send the files that came from a version that has been deleted.
            if_latest: With `base`, fail if the dataset has a later version, instead of warning.
            dry_run: Only return what would be pushed.

        Example:
            hub.push("vision/pets", "pets", tags="gold", message="Relabelled").ref
        """
        from warmset import _working_copy

        made = _working_copy.push(
            self._hub,
            dataset,
            local_folder(folder),
            tags=as_list(tags),
            message=message,
            exclude=as_list(exclude),
            follow_links=follow_links,
            skip_invalid=skip_invalid,
            base=base,
            remove_from=as_list(remove_from),
            columns=as_list(columns),
            force=force,
            resend=resend,
            if_latest=if_latest,
            dry_run=dry_run,
            progress=self._progress,
            tell=self._tell,
        )
        if dry_run:
            return PushPlan(made)
        self._tell_skipped(made)
        return PushedVersion(made)
