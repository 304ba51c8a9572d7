"""Repositories on a Hugging Face hub, each read at one commit."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from caching import concurrency
from caching.draft import Rejected
from caching.errors import WarmsetError, show
from caching.manifest import Entry
from caching.paths import Selection
from caching.sources import fetching, listing
from caching.sources.addresses import Address
from caching.sources.base import FileFault, Listed, bad_keys
from caching.sources.fetching import Fetcher, Refused, Reply

_LOCATION = re.compile(r"(\w+/[^/]+/[^/@]+)(?:@([^/]+))?(?:/(.*))?", re.DOTALL)


class HubSource:
    """An entry's key is `datasets/OWNER/NAME/PATH`, its object version the commit, and its `etag` git's blob id."""

    def __init__(self, number: int, name: str, address: Address, settings: Mapping[str, str]) -> None:
        self._number, self._name = number, name
        self._endpoint = settings.get("endpoint") or "https://huggingface.co"
        token = os.environ.get("HF_TOKEN") if settings["credentials"] == "ambient" else settings.get("token")
        self._headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
        self._fetcher = Fetcher(name, self._endpoint)

    def list(self, location: str, selection: Selection) -> Iterator[Entry | Rejected]:
        if not (match := _LOCATION.fullmatch(location)):
            detail = (
                f"{show(f'hf://{location}')} names no repository. Write hf://datasets/OWNER/NAME or hf://OWNER/NAME."
            )
            raise WarmsetError("invalid_url", detail)
        repository, revision, inside = match.groups("")

        def objects(prefix: str) -> Iterator[tuple[str, int, dict[str, Any]]]:
            folder, _, name = prefix.rpartition("/")
            files = self._tree(f"{repository}/tree/{commit}", folder, recursive=not name)
            return ((file["path"], file["size"], file) for file in files if not name or file["path"] == prefix)

        def describe(path: str, file: dict[str, Any]) -> Entry:
            # A gated repository hides its hashes from those who may not read it.
            sha256 = file["lfs"]["oid"] if re.fullmatch("[0-9a-f]{64}", file.get("lfs", {}).get("oid", "")) else None
            etag = _etag(file)
            identity, key = f"sha256:{sha256}" if sha256 else f"etag:{etag}", f"{repository}/{file['path']}"
            return Entry(path, file["size"], identity, self._number, key, commit, etag, sha256)

        try:
            commit = self._ask(f"{self._endpoint}/api/{repository}/revision/{revision or 'main'}?expand=sha")[0]["sha"]
            yield from listing.files_under(inside, selection, objects, describe)
        except Refused as refusal:
            code = "for a repository that is private or does not exist" if refusal.status == 401 else refusal.code
            raise listing.refused(self._name, f"hf://{location}", refusal.status, code) from None
        except (KeyError, TypeError):
            raise listing.refused(self._name, f"hf://{location}", 200, "but not as a model hub") from None

    def inventory(self, prefix: str, object_version: str | None) -> Iterator[Listed]:
        """The commit's own list, since owners can erase a commit or a file of it."""
        *repository, inside = prefix.split("/", 3)
        name, folder = "/".join(repository), inside.rpartition("/")[0]
        with suppress(Refused, KeyError, TypeError):
            for file in self._tree(f"{name}/tree/{object_version}", folder, recursive=True) if repository[2:] else ():
                kind = "lfs" if "lfs" in file else "git"
                yield Listed(f"{name}/{file['path']}", file["size"], _etag(file), object_version, True, kind)

    def probe(self, location: str) -> str:
        if _LOCATION.fullmatch(location):
            return "it can be listed and read" if listing.first_readable(self, self._name, location) else listing.EMPTY
        try:
            return f"its token is that of {show(self._ask(f'{self._endpoint}/api/whoami-v2')[0]['name'])}"
        except Refused as refusal:
            if self._headers:
                raise bad_keys(self._name, f"has a token that was refused ({refusal})") from None
        return "it answers. With no token, only public repositories can be read"

    async def read(self, entry: Entry, start: int, stop: int, into: memoryview | None = None) -> bytes:
        async def take(reply: Reply) -> bytes:
            return await fetching.bytes_of(reply, start, stop, entry.size)

        *repository, path = entry.key.split("/", 3)
        url = f"{self._endpoint}/{'/'.join(repository).removeprefix('models/')}/resolve/{entry.object_version}"
        headers = self._headers | fetching.range_header(start, stop, entry.size)
        try:
            data = await self._fetcher.get(f"{url}/{quote(path)}", headers, take)
        except Refused as refusal:
            raise self._fetcher.fault(refusal, entry.key) from None
        if len(data) == entry.size and (entry.etag or "").startswith("git:") and entry.etag != _blob_id(data):
            raise FileFault("changed")
        return data

    async def check(self, entry: Entry) -> None:
        await self.read(entry, 0, min(entry.size, 1))

    def _tree(self, route: str, folder: str, *, recursive: bool) -> Iterator[dict[str, Any]]:
        """Page by page, since a repository's own list of files is cut short without a word."""
        first = f"{self._endpoint}/api/{route}{'/' * bool(folder)}{quote(folder, safe='')}?recursive={recursive}"
        url: str | None = first
        while url:
            try:
                items, following = self._ask(url)
            except Refused as refusal:
                if url == first and refusal.code == "EntryNotFound":
                    return
                raise
            yield from (item for item in items if item["type"] == "file")
            # A mirror may name the hub that it copies, so only the cursor is taken.
            url = following and f"{first.partition('?')[0]}?{following.partition('?')[2]}"

    def _ask(self, url: str) -> tuple[Any, str | None]:
        return concurrency.run(self._fetcher.json(url, self._headers))


def _etag(file: dict[str, Any]) -> str:
    return f"{'lfs' if 'lfs' in file else 'git'}:{file['oid']}"


def _blob_id(data: bytes) -> str:
    digest = hashlib.sha1(b"blob %d\0" % len(data), usedforsecurity=False)
    digest.update(data)
    return f"git:{digest.hexdigest()}"
