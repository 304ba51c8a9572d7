"""A subset's recipe, written as the options that would make it again."""

import shlex
from typing import Any

from caching.units import count

_FLAGS = "include exclude pair_by table file_columns where shared group_by stratify_by split sample stratify seed"


def text_of(recipe: dict[str, Any] | None) -> str:
    """Return the options, and in brackets what is no option. A subset from an earlier release has no recipe."""
    if recipe is None:
        return ""
    words, notes = [], []
    for name in filter(recipe.get, _FLAGS.split()):
        flag = "--" + name.replace("file_columns", "file_column").replace("_", "-")
        for value in recipe[name] if isinstance(recipe[name], list) else [recipe[name]]:
            words += [flag] if value is True else [flag, str(value)]
    if shares := recipe.get("shares"):
        notes.append(f"side {recipe['side'] + 1} of a split {'/'.join(shares)}")
    for name, verb in (("kept_paths", "only"), ("removed_paths", "without")):
        notes += [f"{verb} {count(recipe[name], 'listed path')}"] if recipe.get(name) else []
    return " ".join(filter(None, [shlex.join(words), f"({', '.join(notes)})" if notes else ""])) or "(every file)"
