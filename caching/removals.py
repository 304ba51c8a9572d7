"""Taking files out of a draft by a list that a person or a script wrote."""

from collections.abc import Iterable
from unicodedata import normalize

from caching.draft import Draft
from caching.errors import Findings, WarmsetError, show
from caching.units import count


def remove_listed(draft: Draft, lines: Iterable[str], base: str) -> None:
    """Each line names a file or a folder. One that names nothing is an error: that file was meant to go."""
    unknown = Findings()
    for line in lines:
        path = next((spelling for spelling in _spellings(line) if draft.matches(spelling)), None)
        if path:
            draft.mark_for_removal(path)
        else:
            unknown.add(show(line))
    if unknown.count:
        raise WarmsetError(
            "unknown_paths",
            f"{base} does not have {count(unknown.count, 'path')} that the list removes, so no version was made:\n"
            f"{unknown.lines()}\nWrite one path a line, as `warmset files {base}` shows them.",
        )
    draft.remove_marked()


def _spellings(line: str) -> list[str]:
    """As written first, since a name may really hold a space, a quote or a backslash."""
    bare = line.strip()
    unquoted = bare[1:-1].replace('""', '"') if len(bare) > 1 and bare[0] == bare[-1] == '"' else bare
    slashed = unquoted.replace("\\", "/")
    forms = (line, bare, unquoted, slashed, normalize("NFC", slashed), normalize("NFD", slashed))  # A Mac writes NFD.
    return [form.removeprefix("./").removesuffix("/") for form in forms]
