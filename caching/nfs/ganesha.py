"""The configuration and command line of the NFS-Ganesha server behind a managed cache."""

import ipaddress
import os
import re
import shutil
import socket
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from caching import disk
from caching.errors import WarmsetError, show
from caching.layout import MARKER, CacheRoot
from caching.round_trips import file_system_type

INSTALL = "sudo apt-get install nfs-ganesha nfs-ganesha-vfs libnfs-utils"
GRACE_SECONDS = 35
_CAP_DAC_READ_SEARCH = 1 << 2


def find_program() -> str | None:
    return shutil.which("ganesha.nfsd", path=os.pathsep.join([os.environ.get("PATH", ""), "/usr/bin", "/usr/sbin"]))


def obstacle(folder: Path) -> str | None:
    """Why Ganesha cannot export `folder` here, with the remedy, in one line. None if it can."""
    if sys.platform != "linux":
        return "NFS-Ganesha runs on Linux only; run the server on a Linux machine."
    program = find_program()
    if not program or not shutil.which("nfs-cat"):
        return f"NFS-Ganesha or libnfs is not installed; on Debian or Ubuntu, run `{INSTALL}`, and start as root."
    if not _may_open_by_handle(program):
        return "NFS-Ganesha needs root, or CAP_DAC_READ_SEARCH; start as root."
    if file_system_type(folder) == "overlay":
        return "NFS-Ganesha cannot export overlayfs; put the cache on a volume."
    return None


@dataclass(frozen=True)
class Door:
    """The export of a team's or a dataset's folder. To any other address, it does not exist."""

    number: int
    folder: str  # `TEAM` or `TEAM/DATASET`
    anybody_on: Sequence[str]  # Networks where every user may read.
    members_on: Sequence[str] = ()  # Networks where those in the folder's group may.
    gid: int | None = None
    generation: int = 0  # Goes up when the folder is made anew. A running server still holds the old one.

    def closed(self) -> "Door":
        return replace(self, anybody_on=(), members_on=())


@dataclass(frozen=True)
class Ganesha:
    """It serves the lobby: the marker, and an empty folder for each door. So no dataset is open by default."""

    state: Path  # for its config, log and client records
    root: CacheRoot
    host: str
    port: int
    privileged_ports: bool = False  # A claim to a group is then believed only from a node's root, or its kernel.

    @property
    def pseudo(self) -> str:
        return f"/{self.root.name}"

    @property
    def log(self) -> Path:
        return self.state / "ganesha.log"

    def prepare(self, doors: Sequence[Door]) -> list[str]:
        """Write the config, and return the command that serves it in the foreground."""
        (self.state / "recovery").mkdir(0o700, parents=True, exist_ok=True)
        # After a restart, opens wait for every recorded client to return. The libnfs tools never do.
        for record in list((self.state / "recovery").glob("*/*/*Libnfs*")):
            disk.remove_tree(record)
        disk.make_dir(self.root.lobby, 0o755)
        (self.root.lobby / MARKER).unlink(missing_ok=True)
        os.link(self.root.export / MARKER, self.root.lobby / MARKER)  # One inode, whose access time shows reads.
        self.configure(doors)
        self._tidy(doors)
        files = ["-f", self.state / "ganesha.conf", "-L", self.log, "-p", self.state / "ganesha.pid"]
        return [find_program() or "ganesha.nfsd", "-F", *map(str, files)]

    def configure(self, doors: Sequence[Door]) -> None:
        """A running server reads it on SIGHUP, and must find all its doors there: dropping one crashes Ganesha 4.3."""
        doors = sorted(doors, key=lambda door: "/" in door.folder)  # A dataset's door hangs in its team's.
        for door in doors:
            disk.make_dir(self.root.lobby / door.folder, 0o755)
        disk.write_atomically(self.state / "ganesha.conf", os.fsencode(self.config(doors)), 0o600)

    def reload(self, hang_up: Callable[[], None]) -> None:
        """Returns when the server has taken in the config. One that is not running reads it when it starts."""
        with self.log.open("a+b") as log:
            log.seek(0, os.SEEK_END)
            hang_up()
            deadline, news = time.monotonic() + 5, b""
            while b"Reread exports complete" not in news and time.monotonic() < deadline:
                time.sleep(0.01)
                news = news[-100:] + log.read()

    def _tidy(self, doors: Sequence[Door]) -> None:
        """An empty folder with no door would show its name."""
        wanted = {self.root.lobby / door.folder for door in doors}
        for folder in (*self.root.lobby.glob("*/*/"), *self.root.lobby.glob("*/")):
            if folder not in wanted:
                with suppress(OSError):
                    folder.rmdir()

    def config(self, doors: Sequence[Door]) -> str:
        address = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)
        # Given both families, "localhost" means 127.0.0.1 to most clients.
        bind = min(address, key=lambda found: found[0] != socket.AF_INET)[4][0]
        return f"""\
# Written by warmset-server, at each start and whenever access changes.
NFS_CORE_PARAM {{
    Protocols = 4; NFS_Port = {self.port}; Bind_addr = {bind};
    Enable_NLM = false; Enable_RQUOTA = false; Enable_UDP = false;
}}
NFSv4 {{
    Lease_Lifetime = {GRACE_SECONDS - 5}; Grace_Period = {GRACE_SECONDS};
    RecoveryRoot = {_quoted(self.state / "recovery")}; Only_Numeric_Owners = true;
}}
NFS_KRB5 {{ Active_krb5 = false; }}
# Workers change the export behind the server's back. Without this, its listings go stale.
MDCACHE {{ Use_Getattr_Directory_Invalidation = true; }}
{_export(1, self.root.lobby, self.pseudo, "Access_Type = RO; Squash = All_Squash;")}{"".join(map(self._door, doors))}"""

    def _door(self, door: Door) -> str:
        everybody = "Squash = All_Squash;" + (f" Anonymous_Gid = {door.gid:d};" if door.gid else "")
        members = f"Squash = Root_Squash; PrivilegedPort = {str(self.privileged_ports).lower()};"
        rules = "Access_Type = None;" + _clients(door.anybody_on, everybody) + _clients(door.members_on, members)
        top = self.root.export if "/" in door.folder else self.root.lobby
        return _export(door.number, top / door.folder, f"{self.pseudo}/{door.folder}", rules)


def _export(number: int, path: Path, pseudo: str, rules: str) -> str:
    return f"""\
EXPORT {{
    Export_Id = {number:d}; Path = {_quoted(path)}; Pseudo = {_quoted(pseudo)};
    Protocols = 4; Transports = TCP; SecType = sys; FSAL {{ Name = VFS; }}
    {rules}
}}
"""


def _clients(networks: Sequence[str], identity: str) -> str:
    """A client gets the first block that covers its address."""
    parsed = [ipaddress.ip_network(network) for network in networks]
    words = [word for network in parsed for word in _spelt(network)]
    return (
        f"\n    CLIENT {{ Clients = {', '.join(words)}; Protocols = 4; Access_Type = RO; {identity} }}" if words else ""
    )


def _spelt(network: ipaddress.IPv4Network | ipaddress.IPv6Network) -> list[str]:
    """Ganesha's parser takes neither a prefix of 0 nor one of three digits."""
    if network.num_addresses == 1:
        return [str(network.network_address)]
    return [str(part) for part in (network.subnets() if network.prefixlen == 0 else [network])]


def _quoted(value: str | Path) -> str:
    text = str(value)
    if re.search(r"[\x00-\x1f\x7f]", text):
        raise WarmsetError("invalid_folder", f"{show(text)} holds a control character. Use another folder.")
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _may_open_by_handle(program: str) -> bool:
    status = re.search(r"CapEff:\s*([0-9a-f]+)", Path("/proc/self/status").read_text())
    if status and int(status[1], 16) & _CAP_DAC_READ_SEARCH:
        return True
    try:
        return bool(os.getxattr(program, "security.capability"))
    except OSError:
        return False
