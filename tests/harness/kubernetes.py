import signal
from contextlib import contextmanager

import urllib3
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.harness.system import eventually, free_port, program, serving, write_tree


@contextmanager
def api_server(folder):
    """A real API server, with nothing behind it."""
    client, peer, port = free_port(), free_port(), free_port()
    key = ec.generate_private_key(ec.SECP256R1())
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    write_tree(folder, {"key": pem, "tokens": b"a-token,admin,1,system:masters\n"})
    etcd = [program("etcd", "etcd from conda-forge"), f"--listen-peer-urls=http://127.0.0.1:{peer}"]
    etcd += [f"--{kind}-client-urls=http://127.0.0.1:{client}" for kind in ("listen", "advertise")]
    server = [
        program("kube-apiserver", "kubernetes-server from conda-forge"),
        f"--etcd-servers=http://127.0.0.1:{client}",
    ]
    server += ["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={port}", "--cert-dir=certs"]
    server += ["--endpoint-reconciler-type=none", "--token-auth-file=tokens", "--service-account-issuer=test"]
    server += ["--service-account-key-file=key", "--service-account-signing-key-file=key"]
    options = {"cwd": folder, "stop": signal.SIGKILL}
    with (
        serving(etcd, folder / "etcd.log", port=client, **options),
        serving(server, folder / "api.log", port=port, **options),
    ):
        pool = urllib3.HTTPSConnectionPool(
            "127.0.0.1", port, ca_certs=folder / "certs/apiserver.crt", headers={"Authorization": "Bearer a-token"}
        )
        eventually(lambda: pool.request("GET", "/readyz").status == 200, "the API server", 120)
        yield pool
