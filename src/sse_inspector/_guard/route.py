"""Which upstream each attempt at a request goes to, and the request as that one is to get it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from .. import _clock
from .._errors.redaction import is_secret_name, printable
from .._io.attempts import NextStep, Tally
from .._io.httpx_shapes import library_of
from .._json import as_object, dump, load
from .._report import Report
from .._retry.decision import is_refusal
from .._retry.health import Choice, Health
from .._retry.policy import Replay
from .request import RequestTraits
from .upstream import RequestRefused, Upstream

if TYPE_CHECKING:
    import httpx

# All that another upstream learns of a request's headers.
_PORTABLE_HEADERS = frozenset(
    (
        *("accept", "accept-encoding", "accept-language", "cache-control", "connection", "host"),
        *("content-type", "content-length", "content-encoding", "transfer-encoding", "user-agent"),
        *("anthropic-version", "anthropic-beta", "openai-beta", "idempotency-key"),
        *("traceparent", "tracestate"),
    )
)
# Gemini's, and Bedrock's.
_MODEL_IN_PATH = re.compile(r"(?<=/models/)[^/:]+(?=:\w+$)|(?<=/model/).+(?=/[\w-]+$)")


class Route:
    def __init__(
        self,
        upstreams: tuple[Upstream, ...],
        health: Health[Upstream],
        request: httpx.Request,
        traits: RequestTraits,
        tally: Tally,
    ) -> None:
        self._home, self._rest = _home_of(upstreams, request.url)
        self._health = health
        self._traits = traits
        self._tally = tally
        # With no replay declared, upstreams are only pins, and may be different providers'.
        may_fail_over = len(upstreams) > 1 and tally.policy.replay in (Replay.SAFE, Replay.STATUS)
        self._is_portable = (may_fail_over or bool(self._home.model)) and traits.is_portable()
        self._candidates = [self._home]  # In the order in which to try them.
        if self._is_portable and may_fail_over:
            start = upstreams.index(self._home)
            in_turn = upstreams[start:] + upstreams[:start]
            self._candidates = [upstream for upstream in in_turn if upstream.allows(self._rest)]
        self._has_spares = len(self._candidates) > 1
        self._choice = Choice(self._home)

    @property
    def is_listed(self) -> bool:
        return self._home.lists(self._rest)

    @property
    def is_at_another_origin(self) -> bool:
        return self._choice.upstream.origin != self._home.origin

    def next_request(self, request: httpx.Request) -> httpx.Request:
        """Choose the next attempt's upstream, and rewrite `request` in place for it."""
        if self._has_spares:
            self._choice = self._health.choose(self._candidates, _clock.now())
        if self._traits.is_signed:
            return request
        upstream = self._choice.upstream
        if upstream is not self._home or (upstream.model and self._is_portable):
            request = self._moved(request, upstream)
        request.extensions.pop("target", None)  # It would override the URL.
        request.headers.update(self._labels())
        upstream.add_credentials(request.headers)
        return request

    def note_output(self) -> None:
        self._health.note_output(self._choice)

    def review(self, report: Report) -> NextStep:
        """Remember how the attempt went, and say where another could go."""
        upstream = self._choice.upstream
        if not self._has_spares:
            return NextStep(upstream=upstream.base_url)
        now = _clock.now()
        if report.has_output:
            self.note_output()
        self._health.note(self._choice, report.failure, now, self._tally.policy.cooldown)
        others = [each for each in self._candidates if each is not upstream]
        has_refused = report.failure is not None and is_refusal(report.failure)
        self._candidates = others if others and has_refused else [*others, upstream]
        following = self._health.peek(self._candidates, now)
        return NextStep(
            upstream=upstream.base_url,
            can_fail_over=following.upstream is not upstream,
            pause=following.pause,
        )

    def _labels(self) -> dict[str, str]:
        tally = self._tally
        labels = {
            "x-attempt-id": tally.id,
            "x-first-attempt-id": tally.first_id,
            "x-policy-id": tally.policy.id,
            "x-feature-tag": tally.feature,
        }
        return {name: value for name, value in labels.items() if value}

    def _moved(self, request: httpx.Request, upstream: Upstream) -> httpx.Request:
        rest = self._rest
        query = request.url.query.decode()
        if upstream.model is not None:
            rest = _MODEL_IN_PATH.sub(quote(upstream.model, safe="@:"), rest)
            if self._traits.names_a_model:
                body = as_object(load(request.read()))
                request = with_json(request, {**body, "model": upstream.model})
        # One gateway may have a path, and a key, for each provider.
        has_other_key = upstream.base_url != self._home.base_url and upstream.has_headers
        if self.is_at_another_origin or has_other_key:
            for name in set(request.headers) - _PORTABLE_HEADERS:
                del request.headers[name]
            pairs = query.split("&")
            query = "&".join(p for p in pairs if not is_secret_name(unquote(p.partition("=")[0])))
            request.extensions.pop("sni_hostname", None)
        request.url = library_of(request).URL(upstream.base_url + rest + (query and "?" + query))
        if self.is_at_another_origin:
            request.headers["host"] = request.url.netloc.decode()
        return request


def with_json(request: httpx.Request, body: object) -> httpx.Request:
    """A copy of `request` with another body."""
    library = library_of(request)
    content = dump(body).encode()
    headers = request.headers.copy()
    headers["content-length"] = str(len(content))
    stream = library.ByteStream(content)
    return library.Request(
        request.method, request.url, headers=headers, stream=stream, extensions=request.extensions
    )


def _home_of(upstreams: tuple[Upstream, ...], url: httpx.URL) -> tuple[Upstream, str]:
    """The upstream with the longest base that allows the URL, and the path after that base."""
    rests = {each: rest for each in upstreams if (rest := each.rest_of(url)) is not None}
    if not rests:
        place = printable(f"{url.scheme}://{url.netloc.decode()}{url.path}")
        raise RequestRefused(f"{place} is under no upstream's base_url and paths")
    return min(rests.items(), key=lambda pair: len(pair[1]))
