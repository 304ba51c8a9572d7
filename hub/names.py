"""Names, references, groups, networks and folders, as people type them."""

import ipaddress
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from caching.errors import WarmsetError, show

# Names become folders, URL segments, queue names and shell words, and need quoting in none of them.
NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
USERNAME = r"[A-Za-z0-9][A-Za-z0-9_.@+-]{0,149}"
EVERYONE = "everyone"
_MOST_NETWORKS = 1000
_NAME_RULE = "up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit"


@dataclass(frozen=True)
class Ref:
    """With no number, digest or tag, it means the latest version."""

    team: str
    name: str
    number: int | None = None
    digest: str | None = None
    tag: str | None = None


def check_name(text: str, what: str) -> str:
    if not re.fullmatch(NAME, text):
        raise WarmsetError("invalid_name", f"{show(text)} cannot name a {what}. Use {_NAME_RULE}.")
    return text


def split_name(text: str, what: str) -> tuple[str, str]:
    """`team/name`, for a dataset or an experiment."""
    match = re.fullmatch(f"({NAME})/({NAME})", text)
    if not match:
        raise WarmsetError(
            "invalid_name", f"{show(text)} is not a valid {what} name. Write TEAM/NAME, each with {_NAME_RULE}."
        )
    return match[1], match[2]


def parse_ref(text: str) -> Ref:
    dataset, at, which = text.strip().partition("@")
    team, name = split_name(dataset, "dataset")
    if not at or which.lower() == "latest":
        return Ref(team, name)
    if re.fullmatch(r"[vV][0-9]{1,9}", which):
        return Ref(team, name, number=int(which[1:]))
    if re.fullmatch(r"sha256:[0-9a-fA-F]{64}", which):
        return Ref(team, name, digest=which.lower())
    if re.fullmatch(NAME, which):
        return Ref(team, name, tag=which)
    raise WarmsetError(
        "invalid_ref", f"{show(text)} is not a reference. After the @ comes v3, a tag, or sha256: and all 64 digits."
    )


def check_tag(text: str) -> str:
    if re.fullmatch(r"latest|v[0-9]+", text, re.IGNORECASE):
        raise WarmsetError(
            "invalid_tag", f"{text} cannot be a tag, since @{text} already names a version. Pick another."
        )
    return check_name(text, "tag")


def same_ref(one: str, other: str) -> bool:
    """Whether they are the same reference, however they are spelt."""
    a, b = parse_ref(one), parse_ref(other)
    return replace(a, team=a.team.lower(), name=a.name.lower()) == replace(b, team=b.team.lower(), name=b.name.lower())


def variable_of(alias: str, kind: str = "DATA") -> str:
    return f"WARMSET_{kind}_" + alias.upper().replace("-", "_")


def check_aliases(aliases: list[str]) -> None:
    seen: dict[str, str] = {}
    for alias in aliases:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", alias):
            raise WarmsetError(
                "invalid_alias",
                f"{show(alias)} cannot be an alias, since it goes into a variable's name. "
                "Use up to 64 letters, digits, dashes and underscores.",
            )
        if (other := seen.setdefault(variable_of(alias), alias)) != alias:
            raise WarmsetError("invalid_alias", f"{other} and {alias} would both set {variable_of(alias)}. Rename one.")


def parse_group(text: str) -> int | None:
    """A POSIX group is given by number, which is all that NFS carries. A name may mean another on each machine."""
    if text.lower() in ("", "none"):
        return None
    if not re.fullmatch(r"[1-9][0-9]{0,9}", text) or int(text) >= 2**31 or int(text) in (65534, 65535):
        raise WarmsetError(
            "invalid_group",
            f"{show(text)} is not usable as a group. Give the number that `getent group NAME` shows on the nodes, "
            "other than root's or nobody's; or `none`.",
        )
    return int(text)


def parse_networks(typed: Sequence[str]) -> list[str]:
    """Only numbers pass, so nothing else can reach an NFS server's config."""
    words = [word for text in typed for word in text.replace(",", " ").split()]
    if len(words) > _MOST_NETWORKS:
        raise WarmsetError("invalid_nodes", f"A grant has at most {_MOST_NETWORKS:,} networks. Use wider ones.")
    return [] if words == ["none"] else list(dict.fromkeys(map(_network, words)))


def _network(word: str) -> str:
    try:
        address = ipaddress.ip_interface(word.replace("%", "?"))  # A zone may hold any text.
    except ValueError:
        raise WarmsetError(
            "invalid_nodes", f"{show(word)} is not an address or a network. Write it like 10.0.0.5 or 10.0.0.0/24."
        ) from None
    if address.ip != address.network.network_address:
        raise WarmsetError(
            "invalid_nodes", f"{word} could mean one node or many. Write {address.ip} or {address.network}."
        )
    if 100 <= address.network.prefixlen < 128:
        raise WarmsetError(
            "invalid_nodes", f"NFS-Ganesha cannot take {word}. Give single addresses, or a prefix of at most /99."
        )
    return str(address.network)


def parse_folder(text: str) -> str:
    if not text.startswith("/") or not text.isprintable():
        raise WarmsetError("invalid_folder", f"{show(text)} is not usable as a folder. Give an absolute path.")
    return "/" + os.path.normpath(text).lstrip("/")
