"""A version's footprint: its size on a cache, and a bounded sample of its contents. See docs/formats.md.

The sample favours large files, and depends only on their hashes. So two versions that share a file agree on whether to
sample it, and their footprints show what they share even after their manifests are gone.
"""

import re
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import blake2b
from typing import NamedTuple

from caching.errors import WarmsetError
from caching.manifests.manifest import Entry
from caching.manifests.paths import folders_of
from caching.volume.space import DEFAULT_BLOCK_SIZE

FORMAT = 1
MAX_SAMPLES = 2048
_HEADER = struct.Struct("<Bqqd")
_SAMPLE = struct.Struct("<QqII")
_CONTENT_ETAG = re.compile(r"[0-9a-f]{32}(-\d+)?|[0-9a-f]{40}")  # The kinds that cached bytes can reproduce.


class Sample(NamedTuple):
    content: int  # The first 64 bits of its SHA-256.
    size: int
    origin: int  # Equal for two files if a fill can tell that they are the same without fetching them.
    copies: int  # How many of the version's paths have this content.

    @property
    def weight(self) -> int:
        return max(self.size, DEFAULT_BLOCK_SIZE)

    @property
    def priority(self) -> float:
        return max(self.size, DEFAULT_BLOCK_SIZE) * 2.0**64 / (self.content + 1)


@dataclass(frozen=True)
class Footprint:
    bytes: int  # Equal files count once.
    folders: int
    threshold: float  # Every content of a higher priority is sampled. It is 0 if all of them are.
    packed_samples: "Packed" = b""  # In falling order of priority.

    @staticmethod
    def unpacked(packed: "Packed") -> "Footprint":
        if packed[0] != FORMAT:
            detail = f"This footprint has format {packed[0]}, and this server reads format {FORMAT}."
            raise WarmsetError("unknown_format", f"{detail} Upgrade warmset-server.")
        _, size, folders, threshold = _HEADER.unpack_from(packed)
        return Footprint(size, folders, threshold, packed[_HEADER.size :])

    def packed(self) -> "Packed":
        return _HEADER.pack(FORMAT, self.bytes, self.folders, self.threshold) + self.packed_samples

    def samples(self) -> Iterator[Sample]:
        return map(Sample._make, _SAMPLE.iter_unpack(self.packed_samples))

    def thinned(self, most: int) -> "Footprint":
        """Return the footprint with at most this many samples."""
        cut = most * _SAMPLE.size
        if len(self.packed_samples) <= cut:
            return self
        threshold = Sample._make(_SAMPLE.unpack_from(self.packed_samples, cut)).priority
        return Footprint(self.bytes, self.folders, threshold, self.packed_samples[:cut])


Packed = bytes  # Inside `Footprint`, the name `bytes` is its field.


def footprint_of(entries: Iterable[Entry]) -> Footprint:
    """Return the footprint of a version's files, which must be in path order. It reads them once, in fixed memory."""
    sampler = _Sampler()
    folders = 1 + sum(1 for _ in folders_of(map(sampler.add, entries)))
    samples = sampler.prune()
    repeated = sum((s.copies - 1) * s.size * max(1, sampler.threshold / s.weight) for s in samples)
    size = max(sampler.total - round(repeated), sum(sample.size for sample in samples))
    return Footprint(size, folders, sampler.threshold, b"".join(_SAMPLE.pack(*sample) for sample in samples))


class _Sampler:
    def __init__(self) -> None:
        self.total, self.threshold = 0, 0.0
        self._samples: dict[int, Sample] = {}

    def add(self, entry: Entry) -> str:
        """Take in a file, and return its path."""
        if entry.size:
            self.total += entry.size
            content = int(entry.sha256[:16], 16) if entry.sha256 else _hashed(_origin(entry), 8)
            if seen := self._samples.get(content):
                self._samples[content] = seen._replace(copies=seen.copies + 1)
            elif Sample(content, entry.size, 0, 1).priority > self.threshold:
                origin = 0 if entry.identity.startswith("sha256:") else _hashed(_origin(entry), 4)
                self._samples[content] = Sample(content, entry.size, origin, 1)
                if len(self._samples) > 2 * MAX_SAMPLES:
                    self.prune()
        return entry.path

    def prune(self) -> list[Sample]:
        ranked = sorted(self._samples.values(), key=lambda sample: sample.priority, reverse=True)
        if len(ranked) > MAX_SAMPLES:
            self.threshold, ranked = ranked[MAX_SAMPLES].priority, ranked[:MAX_SAMPLES]
            self._samples = {sample.content: sample for sample in ranked}
        return ranked


def _origin(entry: Entry) -> str:
    key = "" if _CONTENT_ETAG.fullmatch(entry.etag or "") else entry.key
    return f"{entry.source}\0{entry.size}\0{entry.etag}\0{key}"


def _hashed(text: str, length: int) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=length).digest())
