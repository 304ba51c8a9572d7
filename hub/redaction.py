"""Taking secrets out of a run's command and parameters, before they are recorded."""

import re
from collections.abc import Mapping, Sequence

HIDDEN = "***"
_SECRET_NAME = re.compile(
    r"(?:^|_)(?:token|secret|password|passwd|passphrase|pwd|credentials?|auth|authorization|signature|sig|sas"
    r"|(?:api|access|secret|private|account|wandb|license)_?key)$|^(?:pg|db)pass(?:word)?$"
)
_OF_A_TOKENIZER = re.compile(r"(?:^|_)(?:pad|eos|bos|unk|cls|sep|mask|stop|per)_token$")
_VALUE = r"""(?:"[^"]*"|'[^']*'|[^\s&;,"'}]+)"""
_NAME = re.compile(r"""(?<![\w.-])(?:(--?[\w.-]{1,80})[ =]+|([\w.-]{1,80})["']?(?:=|: ?))""")
_SHAPES = re.compile(
    r"(?<=://)[^/@\s]{1,500}(?=@)|(?:(?<=[Bb]earer )|(?<=Basic ))[\w.~+/=-]{8,}"
    r"|\b(?:wst_[\w-]{20,}|(?:hf|gh[pousr])_[A-Za-z0-9]{30,}|(?:github_pat_|glpat-|sk-|xox[abp]-)[\w-]{20,}"
    r"|A[KS]IA[A-Z0-9]{16}|eyJ(?:(?!-eyJ)[\w-]){10,}\.[\w-]+\.[\w-]+)"
)


def command(words: Sequence[str]) -> list[str]:
    kept = []
    for before, word in zip(["", *words], words, strict=False):
        name, equals, _ = word.partition("=")
        if before.startswith("-") and "=" not in before and _is_secret(before) and not word.startswith("--"):
            kept.append(HIDDEN)
        else:
            kept.append(f"{name}={HIDDEN}" if equals and " " not in name and _is_secret(name) else _scrubbed(word))
    return kept


def params(given: Mapping[str, str]) -> dict[str, str]:
    return {name: HIDDEN if _is_secret(name) else _scrubbed(value) for name, value in given.items()}


def _is_secret(name: str) -> bool:
    plain = re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).lower().strip("_")
    return bool(_SECRET_NAME.search(plain)) and not _OF_A_TOKENIZER.search(plain)


def _scrubbed(text: str) -> str:
    """It may be a whole script, as after `sh -c`, or JSON, or an address."""
    text, pieces, done = _SHAPES.sub(HIDDEN, text), [], 0
    for name in _NAME.finditer(text):
        # The value is matched last, since one that is then passed over would be read again for each name in it.
        wanted = name.end() >= done and not text.startswith("--", name.end()) and _is_secret(name[1] or name[2])
        if wanted and (value := re.compile(_VALUE).match(text, name.end())):
            pieces += [text[done : value.start()], HIDDEN]
            done = value.end()
    return "".join(pieces) + text[done:]
