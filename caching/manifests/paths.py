"""Which paths a version may hold, and which of them a set of globs selects."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy

from caching.manifests.globs import Globs

MAX_PATH_BYTES = 1024
MAX_SEGMENT_BYTES = 255


def path_problem(path: str) -> str | None:
    """Return why `path` cannot be a file in a version, or None if it can."""
    try:
        raw = path.encode()
    except UnicodeEncodeError:
        return "the name is not valid UTF-8"
    if b"\0" in raw:
        return "the name holds a NUL byte"
    if len(raw) > MAX_PATH_BYTES:
        return f"the path is {len(raw):,} bytes long, and the limit is {MAX_PATH_BYTES:,}"
    for segment in raw.split(b"/"):
        if not segment:
            return "the path has an empty segment"
        if segment in (b".", b".."):
            return f"the path has a '{segment.decode()}' segment"
        if len(segment) > MAX_SEGMENT_BYTES:
            return f"a segment is {len(segment):,} bytes long, and the limit is {MAX_SEGMENT_BYTES}"
    return None


class Selection:
    """`--include` and `--exclude` globs, by `.gitignore` rules. With no includes, everything is included."""

    def __init__(self, include: Sequence[str] = (), exclude: Sequence[str] = ()) -> None:
        self._include = Globs(include) if include else None
        self._exclude = Globs(exclude) if exclude else None
        self._may_prune = not any(glob.startswith("!") for glob in exclude)
        self._folder = ""
        self._also: Callable[[str], bool] = lambda _: False

    def also_including(self, test: Callable[[str], bool]) -> "Selection":
        """Return this selection, widened to the paths that pass `test`. The excludes still apply to them."""
        widened = copy(self)
        widened._also = test
        return widened

    def under(self, folder: str) -> "Selection":
        """Return this selection for paths that are relative to `folder` of the version."""
        moved = copy(self)
        moved._folder = folder and f"{folder}/"
        return moved

    def keeps(self, path: str) -> bool:
        path = self._folder + path
        if self._include and not (self._include.match(path) or self._also(path)):
            return False
        return not (self._exclude and self._exclude.match(path))

    def includes(self, path: str) -> bool:
        """Return whether the includes select the file, whatever the excludes say."""
        return not self._include or self._include.match(self._folder + path)

    def drops(self, path: str) -> bool:
        """Return whether the excludes leave the file out."""
        return bool(self._exclude and self._exclude.match(self._folder + path))

    def enters(self, folder: str) -> bool:
        """Return False if nothing under `folder` can be kept, so that it need not be listed."""
        return not (self._may_prune and self.excludes(folder))

    def excludes(self, folder: str) -> bool:
        """Return whether `folder` is excluded, though a `!` glob may still take back files in it."""
        return bool(self._exclude and self._exclude.match(f"{self._folder}{folder}/"))


def parents(path: str) -> Iterator[str]:
    """Yield the folders above `path`, outermost first."""
    end = path.find("/")
    while end >= 0:
        yield path[:end]
        end = path.find("/", end + 1)


def folders_of(paths: Iterable[str]) -> Iterator[str]:
    """Yield each folder once. `paths` must be sorted, so that those under one folder are adjacent."""
    previous = ""
    for path in paths:
        folder = path[: path.rfind("/") + 1]
        if folder != previous:
            yield from (parent for parent in parents(path) if not previous.startswith(parent + "/"))
            previous = folder
