"""systemd's notification protocol, for a unit of `Type=notify` with a watchdog."""

import os
import socket
from contextlib import suppress


def notify_systemd(message: str) -> None:
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    if address.startswith("@"):  # an abstract socket
        address = "\0" + address[1:]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(OSError):
        sender.sendto(message.encode(), socket.MSG_DONTWAIT, address)
