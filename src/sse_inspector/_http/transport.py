"""The guard's public face: the transport, its installation in a client, and finding reports."""

from collections.abc import Callable, Iterable
from typing import Any, Self, TypeVar, Unpack

from .._errors.exceptions import causes
from .._errors.headers import attribute
from .._inspector import InspectOptions, check_options
from .._options import check_header_text, check_type
from .._report import Report, StreamFailed
from .._retry import DEFAULT_POLICY, Policy
from .._streams.attempts import OnReport, check_callback
from .._streams.monitor import Monitor
from .._streams.readers import AsyncReader, BlockingReader, run_blocking
from .._streams.source import library_of
from .call import TRAIL, Call, Settings
from .upstream import Upstream

Client = TypeVar("Client")

# One class serves httpx and httpx2 only if it inherits from neither; type checkers see it as both.
_AnyTransport: Any = object


class GuardTransport(_AnyTransport):  # type: ignore[misc]
    """`guard` as a transport around `inner`, for httpx or httpx2, async or blocking."""

    def __init__(
        self,
        inner: Any,
        policy: Policy = DEFAULT_POLICY,
        *,
        upstreams: Iterable[Upstream] = (),
        on_report: OnReport | None = None,
        observe: bool = False,
        feature: str | None = None,
        **options: Unpack[InspectOptions],
    ) -> None:
        if not (hasattr(inner, "handle_request") or hasattr(inner, "handle_async_request")):
            raise TypeError(f"inner must be an httpx transport, not {type(inner).__name__}")
        check_type("policy", policy, Policy)
        check_type("upstreams", upstreams, Iterable)
        check_type("observe", observe, bool)
        check_header_text("feature", feature)
        check_callback(on_report)
        check_options(options)
        pinned = tuple(upstreams)
        for upstream in pinned:
            check_type("each of upstreams", upstream, Upstream)
        # Two guards would multiply their attempts, so the new one replaces the old.
        self._inner: Any = inner._inner if isinstance(inner, GuardTransport) else inner
        self._settings = Settings(policy, pinned, on_report, observe, feature, options)
        self._transport_for: Callable[[Any], Any] = lambda url: self._inner

    async def handle_async_request(self, request: Any) -> Any:
        def send(outgoing: Any) -> Any:
            return self._transport_for(outgoing.url).handle_async_request(outgoing)

        return await Call(self._settings, request, send, AsyncReader).run()

    def handle_request(self, request: Any) -> Any:
        def send(outgoing: Any) -> Any:
            return self._transport_for(outgoing.url).handle_request(outgoing)

        return run_blocking(Call(self._settings, request, send, BlockingReader).run())

    async def __aenter__(self) -> Self:
        await self._inner.__aenter__()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._inner.__aexit__(*exc_info)

    async def aclose(self) -> None:
        await self._inner.aclose()

    def __enter__(self) -> Self:
        self._inner.__enter__()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._inner.__exit__(*exc_info)

    def close(self) -> None:
        self._inner.close()


def guard(
    client: Client,
    policy: Policy = DEFAULT_POLICY,
    *,
    upstreams: Iterable[Upstream] = (),
    on_report: OnReport | None = None,
    observe: bool = False,
    feature: str | None = None,
    **options: Unpack[InspectOptions],
) -> Client:
    """Make an httpx or httpx2 client raise on a broken stream, and retry when `policy` allows.

        http = guard(DefaultAsyncHttpxClient(), Policy(replay="safe", idle_timeout=60))
        client = AsyncOpenAI(http_client=http, max_retries=0)

    The client is changed in place and returned. Its proxies, TLS, pool and mounts stay.
    """
    library = library_of(client)
    if library is None or not isinstance(client, library.Client | library.AsyncClient):
        raise TypeError(f"client must be an httpx or httpx2 client, not {type(client).__name__}")
    check_type("upstreams", upstreams, Iterable)
    pinned = tuple(upstreams)
    _wrap_transports(
        client,
        lambda inner: GuardTransport(
            inner,
            policy,
            upstreams=pinned,
            on_report=on_report,
            observe=observe,
            feature=feature,
            **options,
        ),
    )
    return client


def _wrap_transports(client: Any, wrap: Callable[[Any], GuardTransport]) -> None:
    """The only code that touches a client's private attributes."""
    if not hasattr(client, "_transport") or not isinstance(getattr(client, "_mounts", None), dict):
        raise RuntimeError(
            "this version of httpx keeps its transports where guard cannot find them: "
            "pass transport=GuardTransport(...) to the client instead"
        )
    default = wrap(client._transport)
    mounts = {pattern: inner and wrap(inner) for pattern, inner in client._mounts.items()}

    def transport_for(url: Any) -> Any:
        """As the client would choose, so that a failover uses the proxy of its own host."""
        found = next((mount for pattern, mount in mounts.items() if pattern.matches(url)), None)
        return (found or default)._inner

    for transport in filter(None, (default, *mounts.values())):
        transport._transport_for = transport_for
    client._transport, client._mounts = default, mounts


def report_of(source: object) -> Report | None:
    """The report behind a guarded response, an SDK's stream, or an exception that either raised."""
    for link in causes(source):
        if isinstance(link, StreamFailed):
            return link.report
        # openai's stream helpers keep theirs in `_response`.
        response = attribute(link, "response", "http_response", "_response")
        inside = attribute(response, "response_stream")  # google-genai
        for holder in (link, response, inside, attribute(link, "request")):
            extensions = attribute(holder, "extensions")
            if isinstance(extensions, dict) and TRAIL in extensions:
                latest: Monitor | Report | None = extensions[TRAIL].attempts.latest
                return latest.report if isinstance(latest, Monitor) else latest
    return None
