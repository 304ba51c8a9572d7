"""Bytes to text, in whichever encoding they were saved."""

import codecs
import re
from dataclasses import dataclass

from caching.errors import show
from caching.previews.base import NoPreview, Preview

ENCODINGS = {
    "utf-8": "UTF-8",
    "utf-16-le": "UTF-16",
    "utf-16-be": "UTF-16 big-endian",
    "utf-32-le": "UTF-32",
    "utf-32-be": "UTF-32 big-endian",
    "cp1252": "Windows Western",
    "cp1250": "Windows Central European",
    "cp1251": "Windows Cyrillic",
    "cp1253": "Windows Greek",
    "cp1254": "Windows Turkish",
    "cp1255": "Windows Hebrew",
    "cp1256": "Windows Arabic",
    "cp932": "Windows Japanese",
    "gb18030": "Simplified Chinese",
    "cp950": "Traditional Chinese",
    "cp949": "Windows Korean",
    "cp850": "DOS Western",
    "mac_roman": "Mac Roman",
}
_MARKED = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")  # UTF-32's mark begins with UTF-16's.
_OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp950", "cp949"]
_SHOWN = 2**16
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")


@dataclass(frozen=True)
class Decoded:
    text: str
    whole: bool
    encoding: str
    notes: tuple[str, ...]


def decode(head: bytes, whole: bool, asked: str = "") -> Decoded:
    if asked and asked not in ENCODINGS:
        raise NoPreview(f"{show(asked)} is not one of the encodings: {', '.join(ENCODINGS)}.")
    encoding, certain = (asked, True) if asked else _recognise(head)
    # A character that the end of `head` cuts through is held back.
    text = codecs.getincrementaldecoder(encoding)("replace").decode(head, final=whole).lstrip("\ufeff")
    if len(_CONTROLS.findall(text[:_SHOWN])) * 50 > max(len(text[:_SHOWN]), 50) or text[:_SHOWN].count("\0") > 1:
        raise NoPreview(_not_text(head))
    notes = [] if certain else [f"It is not UTF-8, and was read as {ENCODINGS[encoding]}, which is a guess."]
    if "\ufffd" in text:
        notes.append(f"Some bytes are not valid {ENCODINGS[encoding]}, and show as \ufffd.")
    return Decoded(text.removesuffix("\x1a").replace("\0", "\ufffd"), whole, encoding, tuple(notes))


def plain(decoded: Decoded) -> Preview:
    whole = decoded.whole and len(decoded.text) <= _SHOWN
    return Preview("text", list(decoded.notes), text=decoded.text[:_SHOWN], whole=whole, encoding=decoded.encoding)


def _recognise(head: bytes) -> tuple[str, bool]:
    for encoding in _MARKED:
        if head.startswith("\ufeff".encode(encoding)):
            return encoding, True
    # With no mark, UTF-16 still shows by the zero half of every ASCII character.
    even, odd = head[:4096:2], head[1:4096:2]
    for encoding, zeros, others in (("utf-16-le", odd, even), ("utf-16-be", even, odd)):
        if 5 * zeros.count(0) > len(zeros) > 1 and 10 * others.count(0) < zeros.count(0):
            return encoding, True
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(head + b" " * (len(head) < 2**20))
    broken = text.count("\ufffd")
    if not broken or len(text) - len(text.encode("ascii", "ignore")) > 4 * broken:
        return "utf-8", True
    # Accents stand among ASCII letters, and other scripts in runs. Detectors often mistake short Western text.
    if len(re.findall(rb"[A-Za-z][\x80-\xff]{1,2}(?![\x80-\xff])", head)) < len(re.findall(rb"[\x80-\xff]{3,}", head)):
        from charset_normalizer import from_bytes

        sample = b"\n".join(line for line in head.split(b"\n")[:-1] or [head] if not line.isascii())
        if best := from_bytes(sample, cp_isolation=_OTHER_SCRIPTS).best():
            return best.encoding, False
    return "cp1252", False


def _not_text(head: bytes) -> str:
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "It is a workbook, a document or a zip archive, which has no preview. A table can be saved as CSV."
    return "It is neither text nor of a kind that has a preview: an image, Parquet or a tar archive."
