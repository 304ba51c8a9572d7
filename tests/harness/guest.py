"""Linux's own NFS client, in an emulated guest. Its one network peer is this machine's loopback, at 10.0.2.2."""

import compileall
import lzma
import re
import shlex
import subprocess
import sys
import sysconfig
import threading
from collections import Counter
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from tests.harness.system import PROJECT, missing, program

HOST = "10.0.2.2"
_MODULES = ("virtio_pci", "virtio_net", "nfsv4")
_PACKAGES = ("warmset", "click", "urllib3", "rich")
_UNUSED = {"site-packages", "test", "idlelib", "tkinter", "ensurepip", "lib2to3", "distutils", "pydoc_data", "unittest"}
_END = "@@end"


class Guest:
    """A shell on the guest's console."""

    def __init__(self, process):
        self._process = process

    def run(self, script, *, code=0):
        """Run a script to its end, and return its output. With `code=None`, it may end in any way."""
        self._process.stdin.write(f"cat >/script <<'EOF'\n{script}\nEOF\n")
        self._process.stdin.write(f"sh /script </dev/null >/output 2>&1; code=$?; cat /output; echo {_END} $code\n")
        self._process.stdin.flush()
        output, status = self.read_reply()
        assert code in (None, status), f"exit {status}\n{output}"
        return output

    def read_reply(self):
        lines = []
        for line in self._process.stdout:
            before, end, status = line.partition(_END)
            lines.append(before)
            if end:
                return "".join(lines), int(status)
        raise AssertionError("The guest has ended:\n" + "".join(lines))

    def mount(self, mount, *, options=None):
        """Mount a cache as the hub describes it, at the same folder."""
        *_, printed, device, folder = shlex.split(mount["command"])
        # mount.nfs would add the newest version and the two addresses, and the guest has none.
        options = f"vers=4.2,{options or printed},addr={HOST},clientaddr=10.0.2.15"
        device, folder = device.replace("127.0.0.1", HOST), shlex.quote(folder)
        self.run(f"mkdir -p {folder} && mount -t nfs4 -o {options} {device} {folder}")

    def use_hub(self, hub, **settings):
        """Give later scripts the client's settings. The hub must allow the name `HOST`."""
        settings |= hub.settings | {"WARMSET_URL": f"http://{HOST}:{hub.port}"}
        self._process.stdin.write("".join(f"export {name}={shlex.quote(text)}\n" for name, text in settings.items()))

    def requests(self):
        """Return how many NFS requests of each kind the guest has sent, over all its mounts."""
        found = Counter()
        for name, number in re.findall(r"^\s+([A-Z_]+): (\d+) ", self.run("cat /proc/self/mountstats"), re.MULTILINE):
            found[name] += int(number)
        return +found


@contextmanager
def guest(folder, *, python=False, megabytes=512):
    """With `python`, the guest has this Python and warmset's client, which take about 80 MB of its memory."""
    qemu, busybox = program("qemu-system-x86_64", "qemu-system-x86"), program("busybox", "busybox-static")
    kernel = next((PROJECT / ".tools/kernel/boot").glob("vmlinuz-*"), None)
    if not kernel:
        missing("a guest kernel", "on Debian, `make test` fetches it")
    modules = _modules_in_order()
    init = [
        "#!/bin/busybox sh",
        "/bin/busybox --install -s /bin; export PATH=/bin:/usr/bin PYTHONPATH=/packages LD_LIBRARY_PATH=/lib",
        "mkdir /proc /dev /tmp; mount -t proc proc /proc; mount -t devtmpfs dev /dev",
        *(f"insmod /{name}.ko" for name in modules),
        "ip link set lo up; ip addr add 10.0.2.15/24 dev eth0; ip link set eth0 up",
        f"stty raw -echo; echo {_END} 0; dd bs=4096 | sh",  # From a pipe, the shell prints no prompts.
    ]
    files = {"bin/busybox": Path(busybox).read_bytes(), "init": "\n".join(init).encode()}
    files |= {f"{name}.ko": data for name, data in modules.items()} | (dict(_python_files()) if python else {})
    with (folder / "initrd").open("wb") as archive:
        archive.writelines(_cpio(files))
    command = [qemu, "-m", str(megabytes), "-display", "none", "-serial", "stdio", "-no-reboot"]
    command += ["-kernel", kernel, "-initrd", folder / "initrd", "-nic", "user,model=virtio-net-pci,ipv6=off"]
    # On a loaded machine, the guest's timer ticks too late for the kernel's check of it, and the kernel would panic.
    command += ["-append", "console=ttyS0 quiet panic=-1 ipv6.disable=1 no_timer_check"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, errors="replace", **pipes) as process:
        (deadline := threading.Timer(1800, process.kill)).start()
        try:
            (started := Guest(process)).read_reply()
            yield started
        finally:
            deadline.cancel()
            process.kill()
            (folder / "initrd").unlink()


def run_in_guest(script, folder):
    """Returns the script's output."""
    with guest(folder) as started:
        return started.run(script, code=None)


def _python_files():
    """Yield the paths and contents of Python, its libraries and the client. Compiling in the guest would be slow."""
    library, program_file = Path(sysconfig.get_path("stdlib")), Path(sys.executable).resolve()
    compileall.compile_dir(PROJECT / "client/warmset", quiet=1)
    tops = {f"usr/lib/{library.name}": library}
    tops |= {f"packages/{name}": Path(find_spec(name).origin).parent for name in _PACKAGES}
    for there, top in tops.items():
        for child in (child for child in top.iterdir() if child.name not in _UNUSED and "config-" not in child.name):
            for file in child.rglob("*") if child.is_dir() else [child]:
                compiled = file.parent / "__pycache__" / f"{file.stem}.{sys.implementation.cache_tag}.pyc"
                path = f"{there}/{file.relative_to(top)}"
                if file.suffix == ".py" and compiled.exists() and compiled.stat().st_mtime >= file.stat().st_mtime:
                    yield f"{path}c", compiled.read_bytes()
                elif file.suffix in (".py", ".so") and not file.name.startswith("_test"):
                    yield path, file.read_bytes()
    yield "usr/bin/python", program_file.read_bytes()
    yield "bin/warmset", b'#!/bin/sh\nexec python -m warmset "$@"\n'
    needing = [program_file, *(library / "lib-dynload").glob("*.so")]
    listed = subprocess.run(["ldd", *needing], capture_output=True, text=True).stdout
    for arrow, path in set(re.findall(r"^\t(\S+ => )?(/\S+)", listed, re.MULTILINE)):
        yield f"lib/{Path(path).name}" if arrow else path[1:], Path(path).read_bytes()


def _modules_in_order():
    available = {f.name.partition(".")[0].replace("-", "_"): f for f in (PROJECT / ".tools/kernel").rglob("*.ko*")}
    ordered = {}

    def add(name):
        if name in available and name not in ordered:  # Otherwise it is built in.
            data = available[name].read_bytes()
            data = lzma.decompress(data) if available[name].suffix == ".xz" else data
            for needed in re.search(rb"depends=([\w,-]*)\0", data)[1].decode().split(","):
                add(needed.replace("-", "_"))
            ordered[name] = data

    for name in _MODULES:
        add(name)
    return ordered


def _cpio(files):
    folders = sorted({str(parent) for name in files for parent in Path(name).parents[:-1]})
    entries = [*((name, 0o40755, b"") for name in folders), *((name, 0o100755, data) for name, data in files.items())]
    for inode, (name, mode, data) in enumerate([*entries, ("TRAILER!!!", 0, b"")], 1):
        fields = (inode, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0)
        for part in (b"070701" + "".join(f"{field:08x}" for field in fields).encode() + name.encode() + b"\0", data):
            yield part + b"\0" * (-len(part) % 4)
