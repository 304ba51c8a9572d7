"""Which files belong to one sample, judged by their paths.

A key decides a sample's side of a split, so never change what these functions return. See docs/formats.md. The client
has the same rules, for streams.
"""

import re
from collections.abc import Callable
from functools import lru_cache

# Words that say what part of a sample a file is.
_ROLE = (
    r"(?:jpeg|png)?images?|imgs?|labels?|masks?|captions?|annotations?|anns?|segs?|segmentations?|gt|depths?|rgb"
    r"|audios?|wavs?|transcripts?|texts?|txts?|jsons?|xmls?|videos?"
)
_ROLE_WORD = re.compile(rf"{_ROLE}|segmentation(?:class|object)|labelids|leftimg8bit|gtfine", re.IGNORECASE)
_WORD_BREAK = re.compile(r"[_. -]+|(?<=^images)(?=T[rs]$)|(?<=^labels)(?=T[rs]$)")
_ENDING = re.compile(r"(?:\.(?:jpe?g|png|tiff?|webp|wav|flac|mp[34]|nii|json|csv|tar))?\.\d?[a-z][a-z0-9]{0,7}$", re.I)
_LAST_WORD = re.compile(r"(.+)[_.-]([^_.-]+)", re.DOTALL)


def name_key(path: str) -> str:
    """Return the file's name without its ending, and without last words such as `_mask`."""
    name = path.rpartition("/")[2]
    stem = _ENDING.sub("", name) or name
    while (match := _LAST_WORD.fullmatch(stem)) and _ROLE_WORD.fullmatch(match[2]):
        stem = match[1]
    return stem


def stem_key(path: str) -> str:
    """Return `name_key` under the file's folders, without those such as `images` and `labels`."""
    return _without_roles(path.rpartition("/")[0]) + name_key(path)


@lru_cache(1024)
def _without_roles(folder: str) -> str:
    kept = []
    for name in folder.split("/"):
        words = _WORD_BREAK.split(name)
        others = [word for word in words if not _ROLE_WORD.fullmatch(word)]
        kept.append(name if others == words else "_".join(others))
    return "".join(f"{name}/" for name in kept if name)


PAIRINGS: dict[str, Callable[[str], str]] = {"stem": stem_key, "name": name_key}
