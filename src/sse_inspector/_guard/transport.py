"""The guard's public face: the transport, and its installation in a client."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack

from .._inspect.options import InspectOptions
from .._io.coroutines import run_blocking
from .._io.httpx_shapes import find_library
from .._io.readers import AsyncReader, BlockingReader
from .._io.reporting import OnReport, check_callback
from .._retry.policy import DEFAULT_POLICY, Policy
from ..continuation import ContinueWith
from .call import call
from .settings import Settings, checked_upstreams
from .upstream import Upstream

if TYPE_CHECKING:
    import httpx

Client = TypeVar("Client")

# One class serves httpx and httpx2 only if it inherits from neither; type checkers see it as both.
Transport: Any = object

_TWICE = "it is guarded already: two guards would multiply attempts, or drop the first one's pins"


class GuardTransport(Transport):  # type: ignore[misc]
    """`guard` as a transport around `inner`, for httpx or httpx2, async or blocking."""

    def __init__(
        self,
        inner: Transport,
        policy: Policy = DEFAULT_POLICY,
        *,
        upstreams: Iterable[Upstream] = (),
        on_report: OnReport | None = None,
        continue_with: ContinueWith | None = None,
        observe: bool = False,
        feature: str | None = None,
        **options: Unpack[InspectOptions],
    ) -> None:
        is_async = hasattr(inner, "handle_async_request")
        if not (is_async or hasattr(inner, "handle_request")):
            raise TypeError(f"inner must be an httpx transport, not {type(inner).__name__}")
        if isinstance(inner, GuardTransport):
            raise ValueError(_TWICE)
        check_callback(on_report, is_blocking=not is_async)
        self._inner = inner
        self._inner_for: Callable[[httpx.URL], Transport] = lambda url: inner
        self._settings = Settings(
            policy=policy,
            upstreams=checked_upstreams(upstreams),
            on_report=on_report,
            continue_with=continue_with,
            observe=observe,
            feature=feature,
            options=options,
        )

    async def handle_async_request(self, request: Any) -> Any:
        return await call(self._settings, request, self._send_async, AsyncReader)

    def handle_request(self, request: Any) -> Any:
        check_callback(self._settings.on_report, is_blocking=True)
        return run_blocking(call(self._settings, request, self._send, BlockingReader))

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

    def _send_async(self, request: httpx.Request) -> object:
        return self._inner_for(request.url).handle_async_request(request)

    def _send(self, request: httpx.Request) -> object:
        return self._inner_for(request.url).handle_request(request)

    def _install(self, client: Any) -> None:
        """The only code that touches a client's private attributes."""
        default = self._inner
        mounts = client._mounts

        def inner_for(url: httpx.URL) -> Transport:
            """As the client would choose, so that a failover uses the proxy of its own host."""
            for pattern, mounted in mounts.items():
                if pattern.matches(url):
                    return mounted or default
            return default

        self._inner_for = inner_for
        client._transport = self
        client._mounts = {
            pattern: inner and self._around(inner) for pattern, inner in mounts.items()
        }

    def _around(self, inner: Transport) -> GuardTransport:
        """The same guard, with the same memory, for a client to open and close `inner` through."""
        twin = GuardTransport(inner)
        twin._settings = self._settings
        twin._inner_for = self._inner_for
        return twin


def guard(
    client: Client,
    policy: Policy = DEFAULT_POLICY,
    *,
    upstreams: Iterable[Upstream] = (),
    on_report: OnReport | None = None,
    continue_with: ContinueWith | None = None,
    observe: bool = False,
    feature: str | None = None,
    **options: Unpack[InspectOptions],
) -> Client:
    """Make an httpx or httpx2 client raise on a broken stream, and retry when `policy` allows.

        http = guard(DefaultAsyncHttpxClient(), Policy(replay="safe", idle_timeout=60))
        client = AsyncOpenAI(http_client=http)

    The client is changed in place and returned. Its proxies, TLS, pool and mounts stay.
    """
    library = find_library(client)
    if library is None or not isinstance(client, library.Client | library.AsyncClient):
        raise TypeError(f"client must be an httpx or httpx2 client, not {type(client).__name__}")
    check_callback(on_report, is_blocking=isinstance(client, library.Client))
    if not hasattr(client, "_transport") or not isinstance(getattr(client, "_mounts", None), dict):
        raise RuntimeError(
            "this version of httpx keeps its transports where guard cannot find them: "
            "pass transport=GuardTransport(...) to the client instead"
        )
    transport = GuardTransport(
        client._transport,
        policy,
        upstreams=upstreams,
        on_report=on_report,
        continue_with=continue_with,
        observe=observe,
        feature=feature,
        **options,
    )
    transport._install(client)
    return client
