"""The configuration and command line of the NFS-Ganesha server behind a managed cache."""

import os
import re
import shutil
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

from caching import disk
from caching.errors import WarmsetError, show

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
    if disk.file_system_type(folder) == "overlay":
        return "NFS-Ganesha cannot export overlayfs; put the cache on a volume."
    return None


@dataclass(frozen=True)
class Ganesha:
    state: Path  # for its config, log and client records
    export: Path
    pseudo: str
    host: str
    port: int

    @property
    def log(self) -> Path:
        return self.state / "ganesha.log"

    def prepare(self) -> list[str]:
        """Write the config, and return the command that serves it in the foreground."""
        (self.state / "recovery").mkdir(0o700, parents=True, exist_ok=True)
        # After a restart, opens wait for every recorded client to return. The libnfs tools never do.
        for record in list((self.state / "recovery").glob("*/*/*Libnfs*")):
            disk.remove_tree(record)
        config = self.state / "ganesha.conf"
        disk.write_atomically(config, os.fsencode(self.config()), 0o600)
        program = find_program() or "ganesha.nfsd"
        return [program, "-F", "-f", str(config), "-L", str(self.log), "-p", str(self.state / "ganesha.pid")]

    def config(self) -> str:
        address = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)
        # Given both families, "localhost" means 127.0.0.1 to most clients.
        bind = min(address, key=lambda found: found[0] != socket.AF_INET)[4][0]
        return f"""\
# Written by warmset-server at each start.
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
EXPORT {{
    Export_Id = 1; Path = {_quoted(self.export)}; Pseudo = {_quoted(self.pseudo)};
    Protocols = 4; Transports = TCP; SecType = sys; Access_Type = RO; Squash = All_Squash;
    FSAL {{ Name = VFS; }}
}}
"""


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
