"""One GET request, in a worker. It reaches the local network only where the person said so."""

from __future__ import annotations

import ipaddress
import socket
import time
from collections.abc import Collection, Mapping

import httpx2 as httpx

import openlab
from openlab.errors import Refusal

_SILENCE_S = 30
_WHOLE_S = 300
_HOPS_MAX = 5
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
Reply = tuple[int, Mapping[str, str], bytes]  # The status is 0 if none came.


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):
        carried = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else None
        ip = ip.ipv4_mapped or ip.sixtofour or carried or ip
    return ip.is_global and not ip.is_multicast


def _refused(what: str) -> Refusal:
    return Refusal(
        "bad-address",
        what,
        "Nothing was fetched from it.",
        "Download the file yourself, and give its path.",
    )


def _origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _checked_host(url: httpx.URL) -> str:
    """The address to connect to. Resolving the name again could give another one."""
    if url.scheme not in ("http", "https") or not url.host:
        raise _refused(f"{str(url)!r:.120} is not a web address")
    found = socket.getaddrinfo(url.raw_host.decode(), None, type=socket.SOCK_STREAM)
    addresses = [str(each[4][0]) for each in sorted(found, key=lambda each: each[0])]
    if not all(map(is_public, addresses)):
        raise _refused(f"{url.host!r:.80} is on this machine or a private network")
    return addresses[0]


def get(
    address: str,
    trusted: Collection[str],
    bytes_max: int,
    params: Mapping[str, str | int] | None = None,
    headers: Mapping[str, str] | None = None,
) -> Reply:
    """`trusted` are the addresses from `openlab.toml`. No error holds the address: a key may."""
    agent = {"User-Agent": f"openlab/{openlab.__version__}"}
    origins = {_origin(httpx.URL(each)) for each in trusted}
    deadline = time.monotonic() + _WHOLE_S
    try:
        first = url = httpx.URL(address, params=params) if params else httpx.URL(address)
        for _ in range(_HOPS_MAX + 1):
            own = {**agent, **((headers or {}) if _origin(url) == _origin(first) else {})}
            target, pinned = url, {}
            if _origin(url) not in origins:
                target = url.copy_with(host=_checked_host(url))
                own["Host"], pinned = url.netloc.decode(), {"sni_hostname": url.raw_host.decode()}
            with (
                httpx.Client(trust_env=False, timeout=_SILENCE_S) as client,
                client.stream("GET", target, headers=own, extensions=pinned) as response,
            ):
                if not response.has_redirect_location:
                    body = _body(response, bytes_max, deadline)
                    return response.status_code, dict(response.headers), body
                url = url.join(response.headers["location"])
    except (httpx.InvalidURL, UnicodeError):
        raise _refused("that is not a web address") from None
    except (httpx.HTTPError, OSError) as error:
        return 0, {}, type(error).__name__.encode()
    raise _refused(f"{first.host!r:.80} redirects more than {_HOPS_MAX} times")


def _body(response: httpx.Response, bytes_max: int, deadline: float) -> bytes:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > bytes_max:
            raise _refused(f"the reply is larger than {bytes_max >> 20} MB")
        if time.monotonic() > deadline:
            raise TimeoutError
    return bytes(body)
