"""A web application, and the workers and clients that its argument names."""
import json
import socket
import sys
import time
import urllib.request
from typing import Callable


def rows(mebibytes: int) -> list[bytes]:
    return [b"x" * 2**16 for _ in range(mebibytes * 16)]


def application(_: dict[str, str], start: Callable[[str, list[tuple[str, str]]], None]) -> list[bytes]:
    start("200 OK", [])
    return [json.dumps([{"id": number} for number in range(2000)]).encode()]


def visit() -> None:
    time.sleep(20)
    while True:
        urllib.request.urlopen("http://127.0.0.1:8000").read()
        time.sleep(1)


def reports() -> None:
    """It needs most for a moment, which a scrape is unlikely to meet."""
    while True:
        time.sleep(47)
        rows(150)


def indexer() -> None:
    """It needs most at its start."""
    index = rows(160)[::8]
    while index:
        time.sleep(60)


def export() -> None:
    for _ in rows(150):
        time.sleep(0.003)


def fill_memcached() -> None:
    cache = socket.create_connection(("127.0.0.1", 11211))
    for key in range(3000):
        cache.sendall(b"set %d 0 0 100000 noreply\r\n%s\r\n" % (key, b"x" * 100_000))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
