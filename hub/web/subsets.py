"""The dialogs that make a subset or a split of a version."""

import re
from itertools import count
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render

from caching.errors import WarmsetError
from caching.samples.rules import FOLDER
from hub import traffic
from hub.actions.catalog import pushes, splits
from hub.models import Dataset, FormerDatasetName, Job, User, Version
from hub.reads import datasets as reads
from hub.reads import rows
from hub.web import fields
from hub.web.base import Request, action, signed_in
from hub.web.datasets import find_version
from hub.web.dialogs import ask

_PAIRINGS = {"": "Nothing", "stem": "Stem", "name": "Name, in any folder"}
_SIDE_NAMES = {2: ["train", "test"], 3: ["train", "val", "test"]}
_ABOUT = re.compile(r"(readme|licen[sc]e)(\.\w+)?|classes\.txt|data(set)?\.ya?ml", re.IGNORECASE)


@traffic.TrafficClass(traffic.Kind.BULK, when=lambda request: request.method == "POST")
@action
def subset(request: Request, team: str, name: str, number: int) -> HttpResponse:
    version = find_version(request.user, team, name, number)

    def do(team: str, name: str, keep: str, remove: str, **typed: Any) -> Job:
        lists = {"keep": fields.filled_lines(keep), "remove": fields.filled_lines(remove)}
        return pushes.start_subset(request.user, version.ref, f"{team}/{name}", _rules(typed), **lists)

    form = {
        "team": fields.own_team(request.user, initial=version.dataset.team.name),
        "name": fields.text("Dataset", "A new name creates it.", initial=_unused_name(request.user, version)),
        "sample": fields.optional("Sample", "A share such as 1%, or a number of files."),
        "stratify": fields.flag("Sample each folder by itself"),
        "include": fields.lines("Only these", "One glob a line, by .gitignore rules.", max_length=10_000),
        "where": fields.lines("Only rows where", "Such as label = cat. It needs a table.", most=20, max_length=4096),
        **_sample_fields(),
        "seed": _seed_field(initial=0),
        "split": fields.optional("Side of a split", "Such as 0:80%. “Split” makes all sides at once."),
        "exclude": fields.lines("Leave out", max_length=10_000),
        "keep": fields.lines("Only these paths", "Files or folders, one a line.", most=100_000, max_length=10**6),
        "remove": fields.lines("Leave out these paths", most=100_000, max_length=10**6),
    }
    return ask(
        request,
        f"Make a subset of {version.ref}",
        do,
        form,
        button="Make subset",
        back=version.get_absolute_url(),
        lead="It copies nothing, and shares its cached files with this version.",
        more=["group_by", "stratify_by", "shared", "file_columns", "seed", "split", "exclude", "keep", "remove"],
    )


@traffic.bulk
@action
def split(request: Request, team: str, name: str, number: int) -> HttpResponse:
    version = find_version(request.user, team, name, number)
    form, top = _split_fields(request.user, version), reads.first_files(version, "", 1000)
    table = rows.table_beside(version) or ""
    form["table"].initial = table if table.startswith(("metadata.", "labels.")) else ""
    form["shared"].initial = "\n".join(f"/{path}" for path in top if _ABOUT.fullmatch(path))
    form["pair_by"].initial = "stem"
    return ask(
        request,
        f"Split {version.ref}",
        lambda **typed: _start_split(request.user, version, typed),
        form,
        button="Split",
        back=version.get_absolute_url(),
        template="datasets/split.html",
        more=["shared", "file_columns", "seed"],
        columns=True,
        version=version,
    )


@traffic.bulk
@signed_in("POST")
def preview_split(request: Request, team: str, name: str, number: int) -> HttpResponse:
    version = find_version(request.user, team, name, number)
    form = type("Form", (forms.Form,), {**_split_fields(request.user, version)})(request.POST)
    if not form.is_valid():
        raise fields.refusal_of(form)
    job = _start_split(request.user, version, form.cleaned_data, dry_run=True)
    return render(request, "jobs/progress.html", {"job": job})


def _split_fields(user: User, version: Version) -> dict[str, forms.Field]:
    return {
        "shares": fields.text("Shares", "Such as 80/20 or 70/15/15.", initial="80/20"),
        "team": fields.own_team(user, initial=version.dataset.team.name),
        "names": fields.optional("Datasets", "A name for each share. Empty: as below.", limit=1500),
        **_sample_fields(),
        "seed": _seed_field(help_text="Empty: the lowest that no ancestor's split used."),
    }


def _sample_fields() -> dict[str, forms.Field]:
    return {
        "pair_by": fields.choice("Pair files by", _PAIRINGS, "By stem, images/a.jpg stays with labels/a.txt."),
        "table": fields.optional(
            "Table", "A CSV, JSON Lines, Parquet or COCO file, with a row for each sample.", limit=1024
        ),
        "group_by": fields.optional("Group by", "A column such as patient, or folder.", suggest=[FOLDER]),
        "stratify_by": fields.optional("Stratify by", "A column such as label, or folder.", suggest=[FOLDER]),
        "shared": fields.lines("Shared files", "They are always taken. One glob a line.", max_length=10_000),
        "file_columns": fields.lines("The table's columns of files", "Usually not needed.", most=20, max_length=10_000),
    }


def _seed_field(**options: Any) -> forms.Field:
    return forms.IntegerField(label="Seed", required=False, min_value=0, max_value=2**53, **options)


def _rules(typed: dict[str, Any]) -> dict[str, Any]:
    lists = {
        name: fields.filled_lines(typed.get(name, ""))
        for name in ("include", "exclude", "where", "shared", "file_columns")
    }
    return {name: value for name, value in (typed | lists).items() if value}


def _start_split(user: User, version: Version, typed: dict[str, Any], *, dry_run: bool = False) -> Job:
    shares, names = (re.findall(r"[^\s/,:]+", typed.pop(field)) for field in ("shares", "names"))
    team = typed.pop("team")
    names = names or _side_names(version, team, len(shares))
    if len(names) != len(shares):
        raise WarmsetError(
            "invalid_split", "Give one name for each share, without the team, as in pets-train, pets-test."
        )
    sides = [{"dataset": f"{team}/{name}", "share": share} for name, share in zip(names, shares, strict=True)]
    seed = typed.pop("seed")  # Here 0 differs from none.
    return splits.start_split(user, version.ref, sides, seed=seed, dry_run=dry_run, in_dialog=dry_run, **_rules(typed))


def _side_names(version: Version, team: str, sides: int) -> list[str]:
    """Return the sides' default names.

    A dataset may have one of them, since a repeated split adds a version to each side. But none is the former name of
    a dataset, which would then get the side under another name.
    """
    start, endings = version.dataset.name, _SIDE_NAMES.get(sides) or [str(number + 1) for number in range(sides)]
    former = _lower_names(FormerDatasetName.objects.filter(team__name=team, name__istartswith=start[:53]))
    offers = (
        [f"{start[:58]}-{ending}" if n == 1 else f"{start[:53]}-{ending}-{n}" for ending in endings] for n in count(1)
    )
    return next(names for names in offers if former.isdisjoint(map(str.lower, names)))


def _unused_name(user: User, version: Version) -> str:
    """Return a name for a subset that makes a new dataset. A former name would not, nor that of a deleted dataset."""
    start, readable = f"{version.dataset.name[:53]}-subset", Dataset.objects.readable_by(user)
    taken = _lower_names(readable.filter(name__istartswith=start))
    taken |= _lower_names(FormerDatasetName.objects.filter(dataset__in=readable, name__istartswith=start))
    return next(name for n in count(1) if (name := start if n == 1 else f"{start}-{n}").lower() not in taken)


def _lower_names(named: QuerySet) -> set[str]:
    return {name.lower() for name in fields.names(named)}
