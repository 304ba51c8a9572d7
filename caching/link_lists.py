"""A list of web addresses with optional checksums, as `sha256sum`, a script or a spreadsheet writes it."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote

from charset_normalizer import from_bytes

from caching.errors import WarmsetError, show
from caching.sources import Address, parse_address

MOST_BYTES = 64 * 2**20
_SUM = r"(?:sha256[:=])?(?P<sum>[0-9a-f]{32,128})"
_FORMS = (rf"\w+ ?\((?P<link>.+)\) ?= {_SUM}", rf"{_SUM}[\s,;]+\*?(?P<link>.+)", rf"(?P<link>.*[^\s,;])[\s,;]+{_SUM}")
_LINES = [re.compile(form, re.IGNORECASE) for form in _FORMS]
_LINK_HEADINGS = ("url", "uri", "link", "address", "downloadurl", "path", "file", "filename", "name")
_SUM_HEADINGS = ("sha256", "sha256sum", "checksum", "hash", "md5", "sha1")


class Link(NamedTuple):
    line: int
    address: Address


def decoded(raw: bytes) -> str:
    if len(raw) > MOST_BYTES:
        raise WarmsetError("invalid_list", f"A list may be at most {MOST_BYTES // 2**20} MiB. Split it.")
    try:
        if b"\0" not in raw:
            return raw.decode("utf-8-sig")
    except UnicodeDecodeError:
        pass
    if found := from_bytes(raw, cp_isolation=["utf_16", "utf_16_le", "utf_16_be", "cp1252"]).best():
        return str(found)
    raise WarmsetError("invalid_list", "The list is not text. Save it as UTF-8, with one address a line.")


def links_in(text: str, base: Address) -> Iterator[Link]:
    """A line that is no full address is a file's name under `base`."""
    for number, link, checksum in _rows(text):
        if checksum and not re.fullmatch(r"(?i)(sha256[:=])?[0-9a-f]{64}", checksum):
            raise _refusal(number, "its checksum is not a SHA-256, of 64 digits. Give that, or none")
        if link.startswith("<"):
            raise _refusal(number, "it is part of a web page. Give a list with one address a line")
        url = link if "://" in link else f"{str(base).partition('?')[0]}/{quote(link.removeprefix('./'))}"
        try:
            address = parse_address(f"{url.partition('#')[0]}#sha256={checksum[-64:]}" if checksum else url)
        except WarmsetError:
            address = None
        if not address or address.kind != "web":
            typed = "it" if "@" in link else show(link[:200])
            raise _refusal(number, f"{typed} is not a web address. Write it like https://HOST/PATH, with no password")
        yield Link(number, address)


def _rows(text: str) -> Iterator[tuple[int, str, str]]:
    lines = enumerate((line.strip() for line in re.split(r"\r\n|\n|\r", text)), 1)
    rows = [(n, line) for n, line in lines if line.strip(',;"') and not line.lstrip('"').startswith(("#", "sep="))]
    for at, (_, heading) in enumerate(rows[:10]):
        delimiter = max(",;\t|", key=heading.count)
        names = [re.sub(r"[\s_-]", "", cell).lower() for cell in _cells(0, heading, delimiter)]
        # A lone word further down is a file of that name.
        if (at == 0 or len(names) > 1) and (columns := [names.index(n) for n in _LINK_HEADINGS if n in names]):
            sums = [names.index(name) for name in _SUM_HEADINGS if name in names]
            for number, line in rows[at + 1 :]:
                cells = dict(enumerate(_cells(number, line, delimiter) if len(names) > 1 else [line.strip('"')]))
                if not cells.get(columns[0]):
                    raise _refusal(number, "it has no address. Give one, or remove the line")
                yield number, cells[columns[0]], cells.get(sums[0], "") if sums else ""
            return
    for number, line in rows:
        match = next(filter(None, (pattern.fullmatch(line.replace('"', "")) for pattern in _LINES)), None)
        yield (number, match["link"], match["sum"]) if match else (number, line.rstrip(",;").strip('"'), "")


def _cells(number: int, line: str, delimiter: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error as error:
        raise _refusal(number, f"it cannot be read ({error}). Write one address a line") from None


def _refusal(line: int, cause: str) -> WarmsetError:
    return WarmsetError("invalid_list", f"No version was made, because of line {line or 1:,} of the list: {cause}.")
