"""The libnfs tools as an NFS client, and Ganesha as somebody else's NFS server."""

import signal
import subprocess

from tests.harness.system import program, serving


def nfs_ls(url):
    """Sizes by path, of every file under `url`."""
    output = subprocess.run(["nfs-ls", "-R", url], capture_output=True, text=True, check=True, timeout=120).stdout
    rows = (line.split(None, 5) for line in output.splitlines())
    return {row[5]: int(row[4]) for row in rows if row[0].startswith("-")}


def nfs_cat(url, path):
    folder, _, options = url.partition("?")
    return subprocess.run(["nfs-cat", f"{folder}/{path}?{options}"], capture_output=True, check=True, timeout=60).stdout


def filer(folder, export, port, *, minor_versions="0, 1, 2", secure=False, nfs3_on=None):
    """Somebody else's NFS server, which knows nothing of teams: it serves `export` at /vol, to any address.

    With `nfs3_on`, a `Node`, it speaks only NFS 3. That needs a portmapper, and so a network of its own.
    """
    protocol, host = (3, nfs3_on.address) if nfs3_on else (4, "127.0.0.1")
    (folder / "filer.conf").write_text(f"""
        NFS_CORE_PARAM {{ Protocols = {protocol}; NFS_Port = {port}; Bind_addr = {host}; Mount_Path_Pseudo = true;
                          Enable_NLM = false; Enable_RQUOTA = false; Enable_UDP = false; }}
        NFSv4 {{ Graceless = true; RecoveryRoot = "{folder}/recovery"; Only_Numeric_Owners = true;
                 Minor_Versions = {minor_versions}; }}
        NFS_KRB5 {{ Active_krb5 = false; }}
        MDCACHE {{ Use_Getattr_Directory_Invalidation = true; }}
        EXPORT {{ Export_Id = 1; Path = "{export}"; Pseudo = /vol; Protocols = {protocol}; Transports = TCP;
                  SecType = sys; PrivilegedPort = {str(secure).lower()};
                  Access_Type = RO; Squash = Root_Squash; Attr_Expiration_Time = 0; FSAL {{ Name = VFS; }} }}
    """)
    files = ["-f", folder / "filer.conf", "-L", folder / "filer.log", "-p", folder / "filer.pid"]
    command = [program("ganesha.nfsd", "nfs-ganesha"), "-F", *files]
    if nfs3_on:  # The process namespace ends the portmapper together with the server.
        script = f'mkdir /run/rpcbind; {program("rpcbind", "rpcbind")} && exec "$@"'
        command = ["unshare", "--pid", "--fork", "--kill-child", "sh", "-c", script, "sh", *command]
        command = nfs3_on.running(command, ["mount", "-t", "tmpfs", "empty", "/run"])
    stop = signal.SIGKILL if nfs3_on else signal.SIGTERM
    return serving(command, folder / "filer.log", port=port, host=host, stop=stop)
