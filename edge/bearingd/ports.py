"""The TCP ports that the page and the register map listen on."""

import errno
import ipaddress
import socket

import structlog

from bearingd.errors import ConfigError

IP_FREEBIND = 15  # ip(7); the socket module does not name it

log = structlog.get_logger()


def is_loopback(host: str) -> bool:
    """Of a name or an address, without a port."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def claim_port(what: str, host: str, port: int, table: str) -> socket.socket:
    """A listening socket, or a ConfigError that names `what` wanted it and the config's `table`."""
    try:
        return _listen(host, port)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        remedy = f"change host or port in [{table}]"
        raise ConfigError(f"{what} cannot listen on {host} port {port}: {cause}; {remedy}") from error


def _listen(host: str, port: int) -> socket.socket:
    """At boot the network may come up after the daemon, and that must not keep a bearing from being watched."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno != errno.EADDRNOTAVAIL:
            raise
    log.warning("no network interface has this address: it will answer once one does", host=host, port=port)
    listener = socket.socket(family)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.setsockopt(socket.IPPROTO_IP, IP_FREEBIND, 1)
    listener.bind((host, port))
    listener.listen()
    return listener
