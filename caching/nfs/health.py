import shutil
import subprocess

from caching.errors import Transient, WarmsetError
from caching.layout import MARKER, CacheRoot
from caching.nfs.address import NfsAddress

_TIMEOUT_SECONDS = 10


def check_export(root: CacheRoot, address: NfsAddress) -> None:
    """Read the cache's marker over NFS. A server can start, answer, and still fail every read."""
    program = shutil.which("nfs-cat")
    if not program:
        raise WarmsetError(
            "nfs_tools_missing",
            f"The export at {address} was not checked, since nfs-cat is not installed on the worker. "
            "On Debian or Ubuntu: sudo apt-get install libnfs-utils",
        )
    try:
        result = subprocess.run(
            [program, address.url(MARKER)], stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        cause = f"no answer in {_TIMEOUT_SECONDS} s"
    else:
        if result.returncode == 0 and result.stdout == root.marker_text():
            return
        cause = result.stderr.decode(errors="replace").partition("\n")[0].strip() or "it serves another cache"
    raise Transient(
        "nfs_in_grace" if "NFS4ERR_GRACE" in cause else "nfs_unreadable",
        f"Cache {root.name} cannot be read over NFS at {address} ({cause}). "
        f"Check that the server runs, speaks NFSv4, and exports {root.export} at that address.",
    )
