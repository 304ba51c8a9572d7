"""The client's methods that make versions from data that the hub can already read."""

import os
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

from warmset._client.base import AnyPath, BaseClient, OneOrMore, absolute_address, as_list
from warmset._errors import client_error, local_file_errors
from warmset.results import FileInfo, Follow, NewVersion, Side

_MAX_LINK_LIST_BYTES = 1_800_000
_PAGE_LINES = 200  # Few enough that a page of the longest paths, escaped as JSON, fits in one request.


class NewVersionMethods(BaseClient):
    @local_file_errors()
    def import_(
        self,
        dataset: str,
        *urls: AnyPath | Iterable[AnyPath] | Mapping[str, AnyPath],
        tags: OneOrMore = (),
        message: str | None = None,
        include: OneOrMore = (),
        exclude: OneOrMore = (),
        extract: bool = False,
        copy: bool = False,
        skip_invalid: bool = False,
        links: AnyPath | None = None,
        column: str | None = None,
        name_column: str | None = None,
        follow: str | timedelta | None = None,
    ) -> NewVersion:
        """Make a version from data in a bucket or other source. The data stays where it is.

        Args:
            urls: Addresses under registered sources. A mapping puts each address into the folder that is its key.
            include: Globs, by .gitignore rules, of the only paths to take. `exclude` leaves paths out.
            extract: Make the version of what is inside the archives.
            copy: Also copy the files into the hub's store, so that the source may change.
            skip_invalid: Skip paths that cannot be stored as files, instead of failing.
            links: A file or URL that lists the files under an https:// address. `column` is its column of addresses,
                and `name_column` the one that names the files.
            follow: A duration such as "1h". The hub then checks the source that often, and imports what has changed.

        Example:
            hub.import_("vision/pets", {"images": "s3://lake/jpg", "labels": "/mnt/labels"}, tags="raw")
        """
        request: dict[str, Any] = {"dataset": dataset, "tags": as_list(tags), "message": message, "follow": follow}
        request |= {"include": as_list(include), "exclude": as_list(exclude), "skip_invalid": skip_invalid}
        request |= {"copy": copy, "link_column": column, "name_column": name_column}
        request |= {"extract": True} if extract else {}
        if links:
            request |= {"links_url": links} if "://" in str(links) else {"links": _read_link_list(links)}
        parts = [
            {"folder": folder, "url": absolute_address(address)}
            for url in urls
            for folder, address in (url.items() if isinstance(url, Mapping) else (("", each) for each in as_list(url)))
        ]
        return self._new_version(self._run_job("imports/", f"Importing {dataset}", parts=parts, **request))

    def follows(self) -> list[Follow]:
        """List the datasets that are imported on a schedule."""
        return list(map(Follow, self._hub.rows("follows/")))

    def unfollow(self, dataset: str) -> str:
        """Stop importing a dataset on a schedule, and return its full name. Its versions stay."""
        return str(self._hub.post("follows/remove/", dataset=dataset)["dataset"])

    @local_file_errors()
    def subset(
        self,
        ref: str,
        dataset: str,
        *,
        tags: OneOrMore = (),
        message: str | None = None,
        include: OneOrMore = (),
        exclude: OneOrMore = (),
        paths: AnyPath | Iterable[AnyPath | FileInfo] | None = None,
        exclude_paths: AnyPath | Iterable[AnyPath | FileInfo] = (),
        files_from: AnyPath | Iterable[AnyPath] = (),
        exclude_from: AnyPath | Iterable[AnyPath] = (),
        columns: OneOrMore = (),
        split: str | None = None,
        sample: str | float | None = None,
        stratify: bool = False,
        seed: int | None = None,
        where: OneOrMore = (),
        pair_by: str | None = None,
        table: str | None = None,
        file_columns: OneOrMore = (),
        group_by: str | None = None,
        stratify_by: str | None = None,
        shared: OneOrMore = (),
    ) -> NewVersion:
        """Make a version of `dataset` from some of the files of `ref`. Nothing is copied.

        Args:
            include: Globs, by .gitignore rules, of the only paths to take. `exclude` leaves paths out.
            paths: The only files or folders to take. `exclude_paths` leaves some out.
            files_from: Like `paths`, but the names of lists or CSV files that hold them. So is `exclude_from`.
            columns: The columns of those files that hold the paths, by heading or number.
            split: One side of a split, such as "0:80%".
            sample: A share such as "1%" or 0.01, or a number of files. `stratify` samples each folder separately.
            seed: The random seed for `split` and `sample`. The default is 0.
            where: Conditions on the columns of `table`, such as "label = cat and age >= 2".
            pair_by: As for `split`, as are the arguments after it. With them, whole samples are selected.

        Example:
            hub.subset("vision/pets@v3", "vision/pets-clean", paths=labels[labels.ok].path)
        """
        from warmset._upload.path_list import read_paths

        files_from, columns = as_list(files_from), as_list(columns)
        lists = {
            "keep": _paths_of(paths) + read_paths(self._hub, ref, files_from, columns, self._tell),
            "remove": _paths_of(exclude_paths) + read_paths(self._hub, ref, as_list(exclude_from), columns, self._tell),
        }
        if not lists["keep"] and (files_from or paths is not None):
            empty = ", ".join(files_from) or "`paths`"
            raise client_error(f"{empty} lists no paths, so no version was made.", "no_files")
        push = self._hub.post("pushes/", dataset=dataset, base=ref, tags=as_list(tags), message=message)
        route = f"pushes/{push['id']}/"
        pages = [
            {name: lines[at : at + _PAGE_LINES]}
            for name, lines in lists.items()
            for at in range(0, len(lines), _PAGE_LINES)
        ]
        for number, page in enumerate(pages):
            self._hub.send("PUT", f"{route}pages/{number}/", page)
        rules = {"include": as_list(include), "exclude": as_list(exclude), "stratify": stratify, "seed": seed}
        rules |= {"split": split, "sample": None if sample is None else str(sample)}
        given = {name: value for name, value in rules.items() if value is not None}
        given |= _sample_rules(pair_by, table, file_columns, group_by, stratify_by, shared, where)
        return self._new_version(self._run_job(f"{route}commit/", f"Making {dataset}", pages=len(pages), subset=given))

    def split(
        self,
        ref: str,
        sides: Mapping[str, str | float] | Iterable[tuple[str, str | float]],
        *,
        tags: OneOrMore = (),
        message: str | None = None,
        pair_by: str | None = None,
        table: str | None = None,
        file_columns: OneOrMore = (),
        group_by: str | None = None,
        stratify_by: str | None = None,
        shared: OneOrMore = (),
        seed: int | None = None,
        dry_run: bool = False,
    ) -> list[Side]:
        """Make all sides of a split of `ref`, or none.

        Args:
            sides: Each side's dataset, and its share: "80%", 80 or 0.8.
            pair_by: "stem" keeps images/a.jpg with labels/a.txt. "name" ignores their folders altogether.
            table: The path of a CSV, JSON Lines, Parquet or COCO file in the version. Each side gets its own rows.
            file_columns: The table's columns that name files. By default they are detected.
            group_by: A column, or "folder". Samples with one value stay on one side.
            stratify_by: A column, or "folder", whose classes are balanced.
            shared: Globs of the files that every side gets.
            seed: By default, the lowest that no ancestor's split used, so that a side can be split again.
            dry_run: Only return what the sides would be.

        Example:
            train, test = hub.split("vision/pets", {"vision/pets-train": 80, "vision/pets-test": 20}, pair_by="stem")
        """
        pairs = sides.items() if isinstance(sides, Mapping) else sides
        shares = [
            {"dataset": name, "share": share if isinstance(share, str) else f"{share:.9g}"} for name, share in pairs
        ]
        request = _sample_rules(pair_by, table, file_columns, group_by, stratify_by, shared)
        request |= {"sides": shares, "tags": as_list(tags), "message": message, "seed": seed, "dry_run": dry_run}
        made = self._run_job("versions/split/", f"Splitting {ref}", ref=ref, **request)
        for warning in made["warnings"]:
            self._tell(f"Warning: {warning}")
        return list(map(Side, made["sides"]))

    def _new_version(self, made: dict[str, Any]) -> NewVersion:
        """Tell the user what the new version lacks, and return it."""
        made["warnings"] = list(filter(None, made.get("warnings") or [made["warning"]]))
        for warning in made["warnings"]:
            self._tell(f"Warning: {warning}")
        self._tell_skipped(made)
        return NewVersion(made)


def _sample_rules(
    pair_by: str | None,
    table: str | None,
    file_columns: OneOrMore,
    group_by: str | None,
    stratify_by: str | None,
    shared: OneOrMore,
    where: OneOrMore = (),
) -> dict[str, Any]:
    rules: dict[str, Any] = {"pair_by": pair_by, "table": table, "group_by": group_by, "stratify_by": stratify_by}
    rules |= {"file_columns": as_list(file_columns), "shared": as_list(shared), "where": as_list(where)}
    return {name: value for name, value in rules.items() if value}


def _paths_of(files: AnyPath | Iterable[AnyPath | FileInfo] | None) -> list[str]:
    if files is None or isinstance(files, str | os.PathLike):
        return as_list(files)
    return as_list(file.path if isinstance(file, FileInfo) else file for file in files)


def _read_link_list(file: AnyPath) -> str:
    from warmset._upload.text_files import read_text

    if len(text := read_text(str(file))) > _MAX_LINK_LIST_BYTES or not text.strip():
        remedy = "Put it on the web server, and give its address." if text.strip() else "Write one address a line."
        raise client_error(f"{file} is {'too long to send' if text.strip() else 'empty'}. {remedy}", "invalid_list")
    return text
