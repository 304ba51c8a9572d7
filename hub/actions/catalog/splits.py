"""Splitting a version into several."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from django.db import transaction

from caching.errors import FileProblems, WarmsetError, quoted
from caching.io.spill import scratch_db
from caching.samples.rules import SampleRules, parse_shares
from caching.samples.samples import Samples
from caching.units import count
from hub.actions import audit
from hub.actions.catalog import datasets, store_gc
from hub.actions.catalog.draws import Draw, drawing, queue_for, recording
from hub.jobs import queue
from hub.jobs.attempt import Attempt
from hub.models import Job, Team, User, Version
from hub.reads import references, split_seeds

Json = dict[str, Any]


def start_split(
    actor: User,
    ref: str,
    sides: Sequence[Mapping[str, str]],
    *,
    tags: Sequence[str] = (),
    message: str = "",
    seed: int | None = None,
    dry_run: bool = False,
    in_dialog: bool = False,
    **options: Any,
) -> Job:
    """Queue a split. Each side has a `dataset` and a `share`, and `options` are those of `SampleRules`.

    A dialog starts a dry run after each edit. With `in_dialog`, this one ends those before it.
    """
    version = references.resolve(actor, ref)
    shares = parse_shares([side["share"] for side in sides])
    places = [datasets.writable_team(actor, side["dataset"], tags) for side in sides]
    _require_distinct(version, places)
    rules = {name: value for name, value in options.items() if value}
    job_queue = queue_for(version, rules)
    args = {"version": version.id, "tags": list(tags), "message": message, "seed": seed, "dry_run": dry_run}
    args |= {"rules": rules, "shares": [f"{float(100 * share):.12g}" for share in shares]}
    args["sides"] = [[team.id, name] for team, name in places]
    fields: dict[str, Any] = {"subject": version.ref, "user": actor, "queue": job_queue}
    with transaction.atomic():
        if not dry_run:
            audit.record(actor, "version.split", version, team=places[0][0], sides=[side["dataset"] for side in sides])
            return queue.enqueue("split", team=places[0][0], args=args, **fields)
        if in_dialog:
            _end_previews_in_dialogs(actor, version)
        # It has no team, since a side's team may have no right to read the version.
        return queue.enqueue("split_preview", first_step="split", args=args | {"in_dialog": in_dialog}, **fields)


def _end_previews_in_dialogs(actor: User, version: Version) -> None:
    earlier = Job.objects.unfinished().filter(kind="split_preview", user=actor, subject=version.ref)
    for job in earlier.filter(args__in_dialog=True).order_by("id"):
        queue.fail(Job.objects.lock(job.id), WarmsetError("cancelled", "A later preview has replaced this one."))


def run_split(attempt: Attempt) -> None:
    """Draw the sides, and commit all of them in one transaction. A dry run only reports them."""
    args, actor = attempt.job.args, attempt.job.user
    assert actor
    ref = Version.objects.get(id=args["version"]).ref
    version, rules = references.resolve(actor, ref), SampleRules.among(args["rules"])
    teams = Team.objects.in_bulk([team_id for team_id, _ in args["sides"]])
    places = [datasets.writable_team(actor, f"{teams[team_id].name}/{name}", ()) for team_id, name in args["sides"]]
    _require_distinct(version, places)
    for team_id in () if args["dry_run"] else teams:
        store_gc.begin_writing(attempt.job, team_id)
    seed = split_seeds.default_for(version) if args["seed"] is None else args["seed"]
    seed_warnings = split_seeds.reuse_warnings(version, seed)
    with ExitStack() as stack:
        samples = Samples(stack.enter_context(scratch_db()), rules, attempt.tick)
        samples.add_files(attempt.ticking(version.entries()))
        draw = stack.enter_context(drawing(attempt, version, samples, seed))
        draw.sides.split(parse_shares(args["shares"]))
        if empty := [name for side, (_, name) in enumerate(places) if draw.sides.is_empty(side)]:
            raise _empty_side(empty[0], draw, seed_warnings)
        drafts, reports = [], []
        for side, (team, name) in enumerate(places):
            recipe = args["rules"] | {"seed": seed, "shares": args["shares"], "side": side}
            listed, summary = stack.enter_context(draw.manifest(side, None if args["dry_run"] else team))
            new = datasets.NewVersion(team, name, args["tags"], args["message"], ref, then=recording(version, recipe))
            drafts.append(datasets.Draft(new, listed, summary))
            report = draw.report(side, summary) | {
                "dataset": f"{team.name}/{name}",
                "share": float(args["shares"][side]),
            }
            if args["dry_run"] and (latest := datasets.latest_version(team, name)):
                report["follows"] = f"v{latest.number}"  # The dataset exists, which a person may not expect.
            reports.append(report)
        result = partial(_result, ref, reports, seed_warnings + draw.warnings(is_split=True))
        if args["dry_run"]:
            attempt.finish(result([{}] * len(reports)))
        else:
            datasets.commit_versions(attempt, drafts, FileProblems(), result)


def _result(parent: str, reports: list[Json], warnings: list[str], made: list[Json]) -> Json:
    common = {"warning": "\n".join(warnings), "warnings": warnings}
    return {
        "parent": parent,
        "sides": [each | report | common for each, report in zip(made, reports, strict=True)],
        **common,
    }


def _require_distinct(version: Version, places: Sequence[tuple[Team, str]]) -> None:
    """Refuse to make one side a later version of another, or of the version that is split."""
    seen = {(version.dataset.team_id, version.dataset.name.lower()): "the dataset that is split"}
    for team, name in places:
        if other := seen.get(identity := datasets.identity_of(team, name)):
            detail = (
                f"{team.name}/{name} is also {other}. Give each side a dataset of its own, such as {name[:58]}-test."
            )
            raise WarmsetError("invalid_split", detail)
        seen[identity] = "another side"


def _empty_side(name: str, draw: Draw, seed_warnings: list[str]) -> WarmsetError:
    empty = f"No version was made, since {quoted(name)} would be empty"
    if seed_warnings:
        return WarmsetError("invalid_split", f"{empty}: {seed_warnings[0]}")
    noun = "group" if draw.samples.rules.group_by else "separate sample"
    return WarmsetError(
        "invalid_split",
        f"{empty}: there are only {count(draw.sides.draws(), noun)} to draw. Give it a larger share, or try another "
        "--seed. A file that many rows name joins them all, unless it is --shared.",
    )
