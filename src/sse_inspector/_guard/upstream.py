"""A place that requests may go, with the credentials that may go only there."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from .._options import check_header_text, check_type
from .redirects import PORTS, origin_of
from .trail import Origin

if TYPE_CHECKING:
    import httpx

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class RequestRefused(Exception):
    """The guard did not send a request, because no upstream allows it."""


class Upstream:
    """A place that requests may go, with the credentials that may go only there.

        Upstream("https://api.example.com/v1", headers={"authorization": f"Bearer {key}"})

    `paths` narrows it to those paths and what lies under them, written from the base URL or from
    the root. `model` replaces the model of each generation that is sent here. `allow_http`
    permits a server that is neither on https nor on loopback.
    """

    def __init__(
        self,
        base_url: str,
        *,
        headers: Mapping[str, str] | None = None,
        paths: Iterable[str] | None = None,
        model: str | None = None,
        allow_http: bool = False,
    ) -> None:
        check_type("base_url", base_url, str)
        check_type("model", model, str, optional=True)
        check_type("allow_http", allow_http, bool)
        self.origin, self._base_path = _parse_base(base_url, allow_http)
        self.base_url = base_url.rstrip("/")
        self.model = model
        self.paths = _checked_paths(paths)
        self._headers = _checked_headers(headers)

    def __repr__(self) -> str:
        return f"Upstream({self.base_url!r}, paths={self.paths!r}, model={self.model!r})"

    @property
    def has_headers(self) -> bool:
        return bool(self._headers)

    def add_credentials(self, headers: httpx.Headers) -> None:
        headers.update(self._headers)

    def rest_of(self, url: httpx.URL) -> str | None:
        """The part of the URL's path after the base, if this upstream allows the URL."""
        path = url.raw_path.partition(b"?")[0].decode()
        if origin_of(url) != self.origin or not _is_under(path, self._base_path):
            return None
        # A server may decode what httpx leaves alone, and so climb out of the base.
        if ".." in re.split(r"[/\\;]", unquote(unquote(path))):
            return None
        rest = path[len(self._base_path) :]
        return rest if self.allows(rest) else None

    def allows(self, rest: str) -> bool:
        spellings = (rest, self._base_path + rest)
        return not self.paths or any(
            _is_under(path, allowed.rstrip("/")) for path in spellings for allowed in self.paths
        )

    def lists(self, rest: str) -> bool:
        return rest in self.paths or self._base_path + rest in self.paths


def _checked_headers(headers: Mapping[str, str] | None) -> dict[str, str]:
    check_type("headers", headers, Mapping, optional=True)
    for name, value in (headers or {}).items():
        if not isinstance(name, str) or not _HEADER_NAME.fullmatch(name):
            raise ValueError("headers has a name that is not a valid header name")
        check_type(f"headers[{name!r}]", value, str)
        check_header_text(f"headers[{name!r}]", value)
    return dict(headers or {})


def _checked_paths(paths: Iterable[str] | None) -> tuple[str, ...]:
    check_type("paths", paths, Iterable, optional=True)
    if isinstance(paths, str):
        raise TypeError("paths must be a list of paths, not one string")
    checked = tuple(paths or ())
    for path in checked:
        check_type("each of paths", path, str)
        if not path.startswith("/"):
            raise ValueError(f"each of paths must begin with '/', unlike {path!r}")
    return checked


def _parse_base(base_url: str, allow_http: bool) -> tuple[Origin, str]:
    try:
        url = urlsplit(base_url)
        host = (url.hostname or "").encode("idna").decode()
        port = url.port
    except ValueError:
        raise ValueError("base_url is not a valid URL") from None
    if url.scheme not in PORTS or not host or not base_url.isprintable() or " " in base_url:
        raise ValueError("base_url must be an http or https URL with a host")
    if "@" in url.netloc or "?" in base_url or "#" in base_url:
        raise ValueError("base_url must have no user, query or fragment: put keys in headers")
    if url.scheme == "http" and not (allow_http or _is_loopback(host)):
        raise ValueError("base_url must use https; for an internal server, pass allow_http=True")
    return (url.scheme, host, port or PORTS[url.scheme]), url.path.rstrip("/")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _is_under(path: str, prefix: str) -> bool:
    return path == prefix or path.startswith((prefix + "/", prefix + ":"))
