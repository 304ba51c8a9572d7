"""NFS addresses, and the mount commands for them."""

import re
import shlex
from dataclasses import dataclass

from caching.errors import WarmsetError, quoted

DEFAULT_PORT = 2049
# Linux remembers "not found" for up to a minute by default, which would hide a version that has just appeared.
# A file never changes, so a node may remember its attributes for long. A folder's must expire, since every change shows
# there. docs/operations.md has the reasons for each option, and against `nocto`.
_OPTIONS = "ro,hard,nosuid,nodev,acregmin=3600,acregmax=3600,lookupcache=positive"
VERSIONS = ("3", "4", "4.0", "4.1", "4.2")
_REFUSED_OPTIONS = {
    "rw": "Nodes must not write to a cache",
    "port": "Give the port in the address, as HOST:PORT:/PATH",
    **dict.fromkeys(("vers", "nfsvers", "minorversion"), "Set the NFS version by itself, with --nfs-version"),
}
_ADDRESS = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9][\w.-]{0,252})(?::(\d{1,5}))?:(/[^?\x00-\x1f\x7f]*)", re.ASCII)


@dataclass(frozen=True)
class NfsAddress:
    """Where a cache's `export` folder is served."""

    host: str
    port: int
    path: str
    version: str = ""
    extra_options: str = ""

    @classmethod
    def parse(cls, text: str) -> "NfsAddress":
        match = _ADDRESS.fullmatch(text)
        if not match or not 0 < int(match[2] or DEFAULT_PORT) < 65536:
            raise WarmsetError(
                "invalid_nfs_address",
                f"{quoted(text)} is not an NFS address. Write HOST:/PATH, or HOST:PORT:/PATH.",
            )
        return cls(match[1], int(match[2] or DEFAULT_PORT), match[3].rstrip("/") or "/")

    def __str__(self) -> str:
        return f"{self.host}:{self.path}" if self.port == DEFAULT_PORT else f"{self.host}:{self.port}:{self.path}"

    def url(self, relative: str) -> str:
        """Return a file's URL for the libnfs tools. They do not decode escapes, so nothing is escaped."""
        query = f"version={self.version[:1] or 4}" + f"&nfsport={self.port}" * (self.port != DEFAULT_PORT)
        query += "".join(f"&{option}" for option in self.extra_options.split(",") if option.startswith("mountport="))
        return f"nfs://{self.host}{self.path.rstrip('/')}/{relative}?{query}"

    def mount_command(self, folder: str) -> str:
        mount = ["sudo", "mount", "-t", self._type, "-o", self.options, f"{self.host}:{self.path}", folder]
        return f"{shlex.join(['sudo', 'mkdir', '-p', folder])} && {shlex.join(mount)}"

    def fstab_line(self, folder: str) -> str:
        device, point = (re.sub(r"[\s\\#]", _octal, text) for text in (f"{self.host}:{self.path}", folder))
        return f"{device} {point} {self._type} {self.options},_netdev,nofail 0 0"

    @property
    def options(self) -> str:
        """Return the mount options. Of two that conflict, the later one counts."""
        port = f"port={self.port}" if self.port != DEFAULT_PORT else ""
        return ",".join(filter(None, [_OPTIONS, port, self.version and f"vers={self.version}", self.extra_options]))

    @property
    def _type(self) -> str:
        return "nfs" if self.version == "3" else "nfs4"


def checked_version(text: str) -> str:
    """Return a value for `NfsAddress.version`. Plain 4 lets a node choose the newest minor version."""
    if text not in ("", *VERSIONS):
        raise WarmsetError("invalid_nfs_address", f"{quoted(text)} is not an NFS version. Use {', '.join(VERSIONS)}.")
    return "" if text == "4" else text


def checked_options(text: str) -> str:
    options = [option.strip() for option in text.split(",") if option.strip()]
    for option in options:
        if not re.fullmatch(r"[a-z_][\w.-]*(=[\w.:/@-]+)?", option, re.ASCII):
            advice = "Write options like nconnect=8,rsize=1048576"
        elif not (advice := _REFUSED_OPTIONS.get(option.partition("=")[0], "")):
            continue
        raise WarmsetError("invalid_nfs_address", f"{quoted(option)} cannot be a mount option here. {advice}.")
    return ",".join(options)


def _octal(match: re.Match[str]) -> str:
    return "".join(f"\\{byte:03o}" for byte in match[0].encode())
