"""Globs by `.gitignore` rules, matched in time proportional to the length of the path.

pathspec translates each into a regular expression, and RE2 runs them, since Python's `re` can backtrack for years.
pathspec's own RE2 backend is not used: it ranks `!` patterns differently, which would change what a follow selects.
"""

import re
from collections.abc import Sequence
from typing import Any

import re2
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern
from pathspec.util import normalize_file

from caching.errors import WarmsetError, quoted

# This bounds the time of a match: at worst, each of these characters is compared with each one of the path.
MAX_WILD_CHARACTERS = 2**16
_TOKEN = re.compile(r"\\.|\[(\^?\]?[^]]*)\]|\$", re.DOTALL)  # An escape, a character class, or the end anchor.


class Globs:
    def __init__(self, globs: Sequence[str]) -> None:
        if (length := sum(len(glob) for glob in globs if set("*?[") & set(glob))) > MAX_WILD_CHARACTERS:
            raise _too_long(f"Those with wildcards have {length:,} characters; the limit is {MAX_WILD_CHARACTERS:,}")
        self._all = re2.Set.SearchSet(_options(memory=64 * 2**20))
        self._expressions: list[bytes] = []
        self._includes: list[bool] = []
        self._compiled: dict[int, Any] = {}
        for glob in globs:
            self._add(glob)
        self._has_exceptions = not all(self._includes)
        try:
            self._all.Compile()
        except re2.error:
            raise _too_long("Together they need too much memory") from None

    def match(self, path: str) -> bool:
        """Return whether the globs select `path`.

        The last glob that matches the file itself decides. If none does, the last that matches a parent folder decides.
        """
        name = _encoded(normalize_file(path))
        matching = self._all.Match(name)
        if not matching or not self._has_exceptions:
            return bool(matching)
        last_first = sorted(matching, reverse=True)
        return self._includes[next((n for n in last_first if self._matches_the_file(n, name)), last_first[0])]

    def matching(self, path: str) -> list[int]:
        """Return the positions of the globs that match `path` or a parent folder, whether or not they have a `!`."""
        return list(self._all.Match(_encoded(normalize_file(path))) or ())

    def _add(self, glob: str) -> None:
        try:
            # Shell completion writes "./train/", which git would match against nothing.
            expression, include = GitIgnoreSpecPattern.pattern_to_regex(glob[1:] if glob.startswith("./") else glob)
            if expression is not None and include is not None:
                self._expressions.append(_encoded(_TOKEN.sub(_for_re2, expression)))
                self._includes.append(include)
                self._all.Add(self._expressions[-1])
                return
        except (ValueError, re2.error):
            pass
        detail = f"{quoted(glob)} is not a usable glob. Globs follow .gitignore rules, as in *.jpg or train/."
        raise WarmsetError("invalid_glob", detail)

    def _matches_the_file(self, number: int, name: bytes) -> bool:
        """Return whether a glob matches the file itself, not a parent folder.

        The expression's only group captures the slash after a folder.
        """
        if number not in self._compiled:
            expression = self._expressions[number]
            self._compiled[number] = re2.compile(expression, _options(memory=2**16 + 256 * len(expression)))
        return not any(self._compiled[number].search(name).groups())


def expression_of(glob: str) -> str:
    """Return one glob as an RE2 expression."""
    return Globs([glob])._expressions[0].decode(errors="replace")


def _options(*, memory: int) -> Any:
    options = re2.Options()
    options.log_errors, options.max_mem = False, memory
    return options


def _for_re2(token: re.Match[str]) -> str:
    """Rewrite a token so that RE2 reads it as Python does.

    Python's `$` also matches before a final newline, and Python has no `[:alpha:]` inside a class.
    """
    if token[1] is not None:
        return "[" + token[1].replace("[", r"\[") + "]"
    return r"\n?$" if token[0] == "$" else token[0]


def _encoded(text: str) -> bytes:
    """Encode text, allowing surrogates, so that a name that is not valid UTF-8 can still be excluded."""
    return text.encode(errors="surrogatepass")


def _too_long(cause: str) -> WarmsetError:
    return WarmsetError("invalid_glob", f"The globs are too long. {cause}. Use fewer or shorter ones.")
