import re
import shlex
from dataclasses import dataclass

from caching.errors import WarmsetError, show

DEFAULT_PORT = 2049
# Linux remembers "not found" for up to a minute by default, which would hide a version that has just appeared.
_OPTIONS = "ro,hard,nosuid,nodev,lookupcache=positive"
_ADDRESS = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9][\w.-]{0,252})(?::(\d{1,5}))?:(/[^?\x00-\x1f\x7f]*)", re.ASCII)


@dataclass(frozen=True)
class NfsAddress:
    """Where a cache's `export` folder is served."""

    host: str
    port: int
    path: str

    @classmethod
    def parse(cls, text: str) -> "NfsAddress":
        match = _ADDRESS.fullmatch(text)
        if not match or not 0 < int(match[2] or DEFAULT_PORT) < 65536:
            raise WarmsetError(
                "invalid_nfs_address", f"{show(text)} is not an NFS address. Write HOST:/PATH, or HOST:PORT:/PATH."
            )
        return cls(match[1], int(match[2] or DEFAULT_PORT), match[3].rstrip("/") or "/")

    def __str__(self) -> str:
        return f"{self.host}:{self.path}" if self.port == DEFAULT_PORT else f"{self.host}:{self.port}:{self.path}"

    def url(self, relative: str) -> str:
        """In the form that the libnfs tools take. They do not decode escapes, so there are none."""
        port = "" if self.port == DEFAULT_PORT else f"&nfsport={self.port}"
        return f"nfs://{self.host}{self.path.rstrip('/')}/{relative}?version=4{port}"

    def mount_command(self, folder: str) -> str:
        mount = ["sudo", "mount", "-t", "nfs4", "-o", self.options, f"{self.host}:{self.path}", folder]
        return f"{shlex.join(['sudo', 'mkdir', '-p', folder])} && {shlex.join(mount)}"

    def fstab_line(self, folder: str) -> str:
        device, point = (re.sub(r"[\s\\#]", _octal, text) for text in (f"{self.host}:{self.path}", folder))
        return f"{device} {point} nfs4 {self.options},_netdev,nofail 0 0"

    @property
    def options(self) -> str:
        return _OPTIONS if self.port == DEFAULT_PORT else f"{_OPTIONS},port={self.port}"


def _octal(match: re.Match[str]) -> str:
    return "".join(f"\\{byte:03o}" for byte in match[0].encode())
