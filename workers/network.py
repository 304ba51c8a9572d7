import ipaddress
import os
import socket

from caching.errors import WarmsetError

_ANY = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def loopback_for(host: str) -> str:
    """How this machine reaches what listens on `host`."""
    return _ANY.get(host, host)


def public_name(host: str) -> str:
    """How other machines do."""
    return socket.getfqdn() if host in _ANY else host


def own_networks(host: str) -> list[str]:
    """Where this machine's requests come from, when it reaches itself as other machines do."""
    try:
        found = socket.getaddrinfo(public_name(host), None, type=socket.SOCK_STREAM)
    except OSError:
        return []
    return [str(ipaddress.ip_network(str(address[4][0]).partition("%")[0])) for address in found]


def require_free(host: str, port: int, flag: str) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "there is no such host"
        detail = f"Cannot listen on {host}:{port}: {cause}. Give another {flag} or --host."
        raise WarmsetError("port_in_use", detail) from None
