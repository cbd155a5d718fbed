"""Pinning credentials to URLs, and rewriting a request for another upstream."""

import ipaddress
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from .._errors.redaction import is_secret_name, printable
from .._options import check_header_text, check_type
from .._streams.source import library_of

# All that another origin learns of a request's headers.
_PORTABLE_HEADERS = frozenset(
    (
        *("accept", "accept-encoding", "accept-language", "cache-control", "connection", "host"),
        *("content-type", "content-length", "content-encoding", "transfer-encoding", "user-agent"),
        *("range", "if-range", "if-none-match", "if-modified-since", "last-event-id"),
        *("anthropic-version", "anthropic-beta", "openai-beta", "idempotency-key"),
        *("traceparent", "tracestate"),
    )
)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_MODEL_IN_PATH = re.compile(r"(?<=/models/)[^/:]+(?=:\w+$)")  # Gemini
_PORTS = {"http": 80, "https": 443}

Origin = tuple[str, str, int | None]


class RequestRefused(Exception):
    """The guard did not send a request, because no upstream allows it."""


def origin_of(url: Any) -> Origin:
    return url.scheme, url.raw_host.decode(), url.port or _PORTS.get(url.scheme)


def keep_portable(headers: Any, also: str = "") -> None:
    for name in set(headers) - _PORTABLE_HEADERS - {also}:
        del headers[name]


class Upstream:
    """A place that requests may go, with the credentials that may go only there.

        Upstream("https://api.example.com/v1", headers={"authorization": f"Bearer {key}"})

    `paths` narrows it to those paths and what lies under them, written from the base URL or from
    the root. `model` replaces the model of each request that is sent here.
    """

    def __init__(
        self,
        base_url: str,
        *,
        headers: Mapping[str, str] | None = None,
        paths: Iterable[str] | None = None,
        model: str | None = None,
    ) -> None:
        check_type("base_url", base_url, str)
        check_type("headers", headers, Mapping, optional=True)
        check_type("model", model, str, optional=True)
        self._origin, self._base_path = _parse_base(base_url)
        self.base_url, self.model = base_url.rstrip("/"), model
        self._headers = dict(headers or {})
        for name, value in self._headers.items():
            if not isinstance(name, str) or not _HEADER_NAME.fullmatch(name):
                raise ValueError("headers has a name that is not a valid header name")
            check_type(f"headers[{name!r}]", value, str)
            check_header_text(f"headers[{name!r}]", value)
        check_type("paths", paths, Iterable, optional=True)
        if isinstance(paths, str):
            raise TypeError("paths must be a list of paths, not one string")
        self.paths = tuple(paths or ())
        for path in self.paths:
            check_type("each of paths", path, str)
            if not path.startswith("/"):
                raise ValueError(f"each of paths must begin with '/', unlike {path!r}")

    def __repr__(self) -> str:
        return f"Upstream({self.base_url!r}, paths={self.paths!r}, model={self.model!r})"

    def _rest_of(self, url: Any) -> str | None:
        """The part of the URL's path after the base, if this upstream allows the URL."""
        path = url.raw_path.partition(b"?")[0].decode()
        if origin_of(url) != self._origin or not _is_under(path, self._base_path):
            return None
        # A server may decode what httpx leaves alone, and so climb out of the base.
        if ".." in re.split(r"[/\\;]", unquote(unquote(path))):
            return None
        rest: str = path[len(self._base_path) :]
        return rest if self._allows(rest) else None

    def _allows(self, rest: str) -> bool:
        spellings = (rest, self._base_path + rest)
        return not self.paths or any(
            _is_under(path, allowed.rstrip("/")) for path in spellings for allowed in self.paths
        )

    def _lists(self, rest: str) -> bool:
        return rest in self.paths or self._base_path + rest in self.paths


class Route:
    """The upstreams that one request may go to, and which of them is next."""

    def __init__(self, upstreams: tuple[Upstream, ...], url: Any) -> None:
        rests = {u: rest for u in upstreams if (rest := u._rest_of(url)) is not None}
        if not rests:
            place = printable(f"{url.scheme}://{url.netloc.decode()}{url.path}")
            raise RequestRefused(f"{place} is under no upstream's base_url and paths")
        upstream, rest = min(rests.items(), key=lambda pair: len(pair[1]))  # The longest base.
        start = upstreams.index(upstream)
        self._rest, self._home = rest, upstream._origin
        self._queue = [u for u in upstreams[start:] + upstreams[:start] if u._allows(rest)]
        self.is_declared = upstream._lists(rest)

    @property
    def upstream(self) -> Upstream:
        return self._queue[0]

    @property
    def is_abroad(self) -> bool:
        return self.upstream._origin != self._home

    @property
    def can_fail_over(self) -> bool:
        return len(self._queue) > 1

    def advance(self, *, may_return: bool) -> None:
        """Go to the next upstream, if there is one."""
        if self.can_fail_over:
            left = self._queue.pop(0)
            self._queue += [left] * may_return

    def rewrite(self, request: Any, body: dict[str, Any], labels: dict[str, str]) -> Any:
        """`request` as the present upstream is to receive it."""
        library, upstream = library_of(request), self.upstream
        headers, stream, extensions = request.headers.copy(), request.stream, request.extensions
        rest, query = self._rest, request.url.query.decode()
        if self.is_abroad:
            keep_portable(headers)
            pairs = query.split("&")
            query = "&".join(p for p in pairs if not is_secret_name(unquote(p.partition("=")[0])))
            extensions = {k: v for k, v in extensions.items() if k != "sni_hostname"}
        if upstream.model is not None:
            rest = _MODEL_IN_PATH.sub(quote(upstream.model, safe="@"), rest)
            if "model" in body:
                content = json.dumps({**body, "model": upstream.model}).encode()
                stream, headers["content-length"] = library.ByteStream(content), str(len(content))
        url = library.URL(upstream.base_url + rest + (query and "?" + query))
        if self.is_abroad:
            headers["host"] = url.netloc.decode()
        headers.update({**labels, **upstream._headers})
        extensions = {k: v for k, v in extensions.items() if k != "target"}  # It overrides the URL.
        return library.Request(
            request.method, url, headers=headers, stream=stream, extensions=extensions
        )


def _parse_base(base_url: str) -> tuple[Origin, str]:
    try:
        url = urlsplit(base_url)
        host, port = (url.hostname or "").encode("idna").decode(), url.port
    except ValueError:
        raise ValueError("base_url is not a valid URL") from None
    if url.scheme not in _PORTS or not host or not base_url.isprintable() or " " in base_url:
        raise ValueError("base_url must be an http or https URL with a host")
    if "@" in url.netloc or "?" in base_url or "#" in base_url:
        raise ValueError("base_url must have no user, query or fragment: put keys in headers")
    if url.scheme == "http" and not _is_loopback(host):
        raise ValueError("base_url must use https, except on loopback")
    return (url.scheme, host, port or _PORTS[url.scheme]), url.path.rstrip("/")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _is_under(path: str, prefix: str) -> bool:
    return path == prefix or path.startswith((prefix + "/", prefix + ":"))
