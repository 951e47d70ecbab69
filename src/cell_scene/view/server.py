"""A viser server that shows the cell to its own page only."""

import re
import socket
from functools import partial
from ipaddress import ip_address
from unittest.mock import patch

import websockets.asyncio.server
from viser import ViserServer

from cell_scene.errors import CellSceneError

_LOOPBACK_PAGE = re.compile(r"http://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?")


class PrivateServer(ViserServer):
    def __init__(self, host: str, port: int, title: str) -> None:
        _check_host(host)
        # Any page in the user's browser may open a socket to loopback, and viser has no setting that checks its origin.
        origins = [_LOOPBACK_PAGE, None] if _is_loopback(host) else None
        with patch("websockets.asyncio.server.serve", partial(websockets.asyncio.server.serve, origins=origins)):
            super().__init__(host, port, title, verbose=False)

    def request_share_url(self, verbose: bool = True) -> None:
        """Viser would open a public tunnel for any client that asks."""


def _is_loopback(host: str) -> bool:
    return all(ip_address(address[0]).is_loopback for *_, address in socket.getaddrinfo(host, None))


def _check_host(host: str) -> None:
    """Viser would try a thousand ports in silence, then wait for ever."""
    try:
        socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except (OSError, TypeError) as error:
        raise CellSceneError(f"Cannot listen on {host!r}: {error}. Give --host an address of this machine.") from None
