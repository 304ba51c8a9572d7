"""Committing a subset of a version: of its files, or of whole samples."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from caching.errors import WarmsetError
from caching.io.spill import scratch_db
from caching.manifests.builder import ManifestBuilder
from caching.manifests.subsets import SubsetRules
from caching.samples.rules import FOLDER, SampleRules
from caching.samples.samples import Samples
from caching.samples.separation import Separation
from hub import storage
from hub.actions.catalog import datasets
from hub.actions.catalog.draws import drawing
from hub.jobs.attempt import Attempt
from hub.models import Version


def commit_file_subset(
    attempt: Attempt, new: datasets.NewVersion, builder: ManifestBuilder, *, skip_invalid: bool
) -> None:
    """Commit a subset in which each file is drawn by itself, and warn if that separates what belongs together."""
    rules = SubsetRules.among(attempt.job.args["subset"])
    builder.finish(skip_invalid=skip_invalid)
    with scratch_db() as db:
        separation = Separation(db)
        chosen = rules.apply(attempt.ticking(builder.entries()))
        if rules.side is not None or rules.sample:
            separation.note(filter(rules.selection.keeps, (e.path for e in attempt.ticking(builder.entries()))))
            chosen = separation.going_to(0, chosen)
        with storage.temporary_manifest(chosen) as (listed, summary):
            if not summary.files:
                advice = "\n".join([*new.remarks, "Check the globs and lists."])
                raise datasets.no_files(f"No file of {new.origin} is left", builder.rejected, advice)
            new = replace(new, remarks=[*new.remarks, *separation.warnings()])
            datasets.commit_version(attempt, new, listed, summary, builder.rejected)


def commit_sample_subset(
    attempt: Attempt, new: datasets.NewVersion, base: Version, builder: ManifestBuilder, *, has_keep_list: bool
) -> None:
    """Commit a subset of whole samples. The builder holds the base's files, with the listed ones marked."""
    options = attempt.job.args["subset"]
    rules = SubsetRules.among(options)
    with scratch_db() as db:
        by_folder = {"stratify_by": FOLDER} if options.get("stratify") else {}
        samples = Samples(db, SampleRules.among(options | by_folder), attempt.tick)
        samples.add_files(attempt.ticking(builder.finish(skip_invalid=False)))

        def paths() -> Iterator[str]:
            return (path for (path,) in attempt.ticking(base.columns("path")))

        wanted = filter(rules.selection.includes, builder.marked(keep=True) if has_keep_list else paths())
        is_narrowed = has_keep_list or options.get("include")
        excluded = filter(rules.selection.drops, paths() if options.get("exclude") else ())
        samples.select(wanted if is_narrowed else None, builder.marked(keep=False), excluded)
        with drawing(attempt, base, samples, rules.seed) as draw:
            draw.sides.choose(rules.side, rules.sample)
            if draw.sides.is_empty(0):
                advice = "Check the conditions: text must match in every letter." if options.get("where") else ""
                advice = "\n".join([*new.remarks, *samples.warnings, advice or "Check the rules."])
                raise datasets.no_files(f"No sample of {base.ref} is left", builder.rejected, advice)
            with draw.manifest(0, new.team) as (listed, summary):
                new = replace(new, remarks=[*new.remarks, *draw.warnings()])
                datasets.commit_version(attempt, new, listed, summary, builder.rejected)


def check_options(options: dict[str, Any]) -> None:
    """Validate a subset's options of both kinds."""
    samples = SampleRules.among(options)
    if samples.stratify_by and not options.get("sample"):
        raise WarmsetError(
            "invalid_split",
            "A subset is stratified only together with --sample. For balanced sides, make them all at once: "
            "warmset split REF DATASET=SHARE... --stratify-by COLUMN",
        )
    if samples.stratify_by and options.get("stratify"):
        raise WarmsetError("invalid_split", "Stratify by folder or by a column, not by both.")
    SubsetRules.among(options)
