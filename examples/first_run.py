"""What `make run` does: start a server, cache two versions of a small dataset, and stay up.

It uses only the two public commands. DATA names a folder to use in place of scikit-learn's digits, and PORT the port.
"""

import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
import zlib
from pathlib import Path
from typing import Any

from caching.nfs.ganesha import obstacle
from caching.units import format_size

BIN = Path(sys.executable).parent
HOME = Path(".warmset").absolute()


def main() -> int:
    data = Path(os.environ["DATA"]).expanduser().resolve() if os.environ.get("DATA") else None
    if data and not data.is_dir():
        sys.exit(f"DATA={data} is not a folder.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    why_no_nfs = obstacle(HOME.parent)
    server = start_server(nfs=not why_no_nfs)
    try:
        settings = read_client_env(server)
        os.environ.update(settings)
        placement = cache_two_versions(data)
        print(f"\nCached at:  {placement['path']}")
        print(
            f"Over NFS:   nfs-ls {shlex.quote(placement['nfs_url'])}" if not why_no_nfs else f"No NFS:     {why_no_nfs}"
        )
        print(f"Sign in:    {settings['WARMSET_LOGIN_URL']}")
        print("Next, in another terminal:\n")
        print(f"  . {shlex.quote(str(HOME / 'client.env'))} && {shlex.quote(str(BIN / 'warmset'))} run", end=" ")
        print(f"--data train={placement['ref']} -- sh -c 'ls \"$WARMSET_DATA_TRAIN\"'")
        print("\nCtrl-C stops the server.", flush=True)
        return server.wait()
    except KeyboardInterrupt:
        return 0
    finally:
        server.terminate()
        server.wait()


def start_server(*, nfs: bool) -> subprocess.Popen[str]:
    print("Starting the server ...", flush=True)
    command = [
        str(BIN / "warmset-server"),
        "up",
        "--home",
        str(HOME),
        "--port",
        os.environ.get("PORT") or free_port(8000),
    ]
    command += ["--nfs-port", free_port(12049)] if nfs else []
    environment = {name: value for name, value in os.environ.items() if not name.startswith("WARMSET_")}
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def free_port(first: int) -> str:
    for port in range(first, first + 100):
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        return str(port)
    sys.exit(f"No port from {first} on is free.")


def read_client_env(server: subprocess.Popen[str]) -> dict[str, str]:
    if not any(line.startswith("warmset is at") for line in server.stdout or ()):
        sys.exit(server.wait() or 1)  # It has said why.
    words = shlex.split((HOME / "client.env").read_text())
    return dict(word.split("=", 1) for word in words if word != "export")


def cache_two_versions(data: Path | None) -> Any:
    folder = data or write_digits(HOME / "example" / "digits")
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", folder.name).lstrip("._-")[:50] or "data"
    dataset = f"default/{name}"
    if str(folder) not in [source["url"] for source in warmset("source", "ls")]:
        warmset("source", "add", f"{name}-{zlib.crc32(bytes(folder)):08x}", str(folder))
    first = warmset("import", dataset, str(folder), "--skip-invalid", "--exclude", "/.warmset/")
    warm(first)

    # The second version is the first plus a note. A push on a base never touches the original folder.
    addition = HOME / "example" / "addition"
    addition.mkdir(parents=True, exist_ok=True)
    (addition / "NOTE.txt").write_text(f"This is {first['ref']} with one file added, on {time.ctime()}.\n")
    return warm(warmset("push", dataset, str(addition), "--base", first["ref"], "-m", "Add a note"))


def warm(version: Any) -> Any:
    placement = warmset("warm", version["ref"], "--wait")
    size, fetched = format_size(version["bytes"]), format_size(placement["fetched_bytes"])
    print(f"{version['ref']}: {version['files']:,} files, {size}. Caching it fetched {fetched}.", flush=True)
    return placement


def warmset(*arguments: str) -> Any:
    result = subprocess.run([BIN / "warmset", *arguments, "--json"], stdout=subprocess.PIPE)
    return json.loads(result.stdout) if result.returncode == 0 else sys.exit(1)


def write_digits(folder: Path) -> Path:
    """The UCI handwritten digits, by E. Alpaydin and C. Kaynak (CC BY 4.0), as scikit-learn ships them."""
    if not folder.exists():
        from PIL import Image
        from sklearn.datasets import load_digits

        digits, unfinished = load_digits(), folder.with_suffix(".part")
        shutil.rmtree(unfinished, ignore_errors=True)
        for number, (pixels, label) in enumerate(zip(digits.images, digits.target, strict=True)):
            (unfinished / str(label)).mkdir(parents=True, exist_ok=True)
            Image.fromarray((pixels * 255 / 16).astype("uint8")).save(unfinished / str(label) / f"{number:04}.png")
        (unfinished / "README.txt").write_text(digits.DESCR)
        unfinished.rename(folder)
    return folder


if __name__ == "__main__":
    sys.exit(main())
