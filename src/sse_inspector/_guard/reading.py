"""How the guard reads a response: frame by frame if it is an answer's stream, or else untouched."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from .. import _clock
from .._errors.failure import TRANSIENT
from .._errors.normalize import normalize
from .._framing.aws import AWS_FRAMES
from .._framing.choice import FRAMINGS, media_type
from .._framing.sse import SSE
from .._inspect.bodies import Body
from .._io.exchange import Exchange
from .._io.link import Link
from .._io.source import Source, httpx_source
from .._retry.policy import Policy
from .._session import forwarding
from .._session.raw import Untouched
from .._session.timers import ERROR_BODY_TIMEOUT, Timers
from .request import RequestTraits

if TYPE_CHECKING:
    import httpx

_IN_PLACE_OF_A_STREAM = (
    "",
    "application/json",
    "application/problem+json",
    "text/html",
    "text/plain",
)
_UNREAD_STREAMS = re.compile(
    r"stream\+json|json-seq|json-?l|nd-?json|grpc|x-mixed-replace|connect\+"
)


class ResponsePlan:
    def __init__(
        self, response: httpx.Response, traits: RequestTraits, observes: bool, is_takeover: bool
    ) -> None:
        self.response = response
        self._traits = traits
        self._source = httpx_source(response, owner=response.stream)
        self._body = _body_of(response, traits)
        self._is_an_answer = self._body is Body.STREAM and _may_be_an_answer(response, traits)
        # A resumption or a continuation joins a stream that the caller has, so it must be one.
        self.is_framed = is_takeover or (self._is_an_answer and not observes)

    @property
    def is_json(self) -> bool:
        return self._body in (Body.JSON_ANSWER, Body.JSON_RESULT)

    @property
    def is_decompressed(self) -> bool:
        return self.is_framed or self._source.was_read

    def start(self, exchange: Exchange, policy: Policy, link: Link | None) -> None:
        if self.is_framed:
            self._start_framed(exchange, policy, link)
        else:
            self._start_untouched(exchange, link)

    def _start_framed(self, exchange: Exchange, policy: Policy, link: Link | None) -> None:
        session = exchange.session
        traits = self._traits
        session.read_head(self._source.status, self._source.headers)
        if traits.is_feed:
            session.use(forwarding.FEED)
        # Lines and frames of no known dialect are left alone, unless a model had to send them.
        kind = session.inspector.framing.content_type
        is_unexpected = kind != SSE and (
            traits.dialect is None or traits.dialect.content_type != kind
        )
        session.may_be_a_feed = traits.is_feed or is_unexpected
        if traits.is_feed or (is_unexpected and traits.dialect is None):
            session.inspector.expect_any_events()
        if not traits.gets_stream:
            start_stream_timers(session.timers, policy, traits)
        exchange.start_reading(self._source, link=link)

    def _start_untouched(self, exchange: Exchange, link: Link | None) -> None:
        session = exchange.session
        status = self._source.status
        if self._body is Body.STREAM:
            session.may_be_a_feed = self._traits.is_feed or not self._is_an_answer
        else:
            session.may_be_a_feed = status < 400 and _may_leave_unread(self.response, self._traits)
        if session.may_be_a_feed:
            session.inspector.expect_any_events()
        read_untouched(exchange, self._source, self._body, link)
        # A read that times out loses the body, so only one that we would discard is hurried.
        is_hurried = status >= 400 and exchange.hold.is_holding and _is_transient(status)
        session.timers.limit(ERROR_BODY_TIMEOUT if is_hurried else None, None, _clock.now())


def read_untouched(exchange: Exchange, source: Source, body: Body, link: Link | None) -> None:
    decoder = source.decoder
    source.decoder = None
    is_read = source.status >= 400 or body not in (Body.OTHER, Body.OTHER_STREAM)
    sink = Untouched(exchange.session, decoder.decode if decoder and is_read else None)
    exchange.session.read_head(source.status, source.headers, body)
    exchange.start_reading(source, sink, link)


def start_stream_timers(timers: Timers, policy: Policy, traits: RequestTraits) -> None:
    """A feed gets the deadline alone, until it turns out to be an answer."""
    first_output = None if traits.is_feed else policy.first_output_timeout
    timers.limit(first_output, policy.idle_timeout, _clock.now())


def _body_of(response: httpx.Response, traits: RequestTraits) -> Body:
    """What a response of success is, or had to be."""
    if traits.method == "HEAD" or response.status_code == 204 or not response.is_success:
        return Body.OTHER
    kind = media_type(response.headers.get("content-type", ""))
    if kind in FRAMINGS:
        return Body.STREAM
    if response.status_code == 200 and traits.dialect is not None:
        has_no_other_form = traits.gets_stream and traits.dialect.content_type == AWS_FRAMES
        if (traits.asks_for_stream or has_no_other_form) and kind in _IN_PLACE_OF_A_STREAM:
            return Body.STREAM
        is_misrouted = kind == "text/html" and traits.names_a_model
        if (kind == "application/json" or is_misrouted) and not traits.gets_stream:
            return Body.JSON_ANSWER
    if traits.gets_stream or _UNREAD_STREAMS.search(kind):
        return Body.OTHER_STREAM
    return Body.JSON_RESULT if traits.computes and kind == "application/json" else Body.OTHER


def _may_leave_unread(response: httpx.Response, traits: RequestTraits) -> bool:
    """Whether closing a response that is no stream, unread, loses the caller nothing."""
    has_no_body = traits.method == "HEAD" or response.status_code in (101, 204, 304)
    return has_no_body or traits.is_json_rpc or response.headers.get("content-length") == "0"


def _may_be_an_answer(response: httpx.Response, traits: RequestTraits) -> bool:
    """Whether a stream may be an LLM's. Logs and other services use lines and frames too."""
    if media_type(response.headers.get("content-type", "")) not in FRAMINGS.keys() - {SSE}:
        return True
    return not traits.is_feed and (
        traits.dialect is not None or traits.gets_stream or traits.names_a_model
    )


def _is_transient(status: int) -> bool:
    return normalize(None, status=status).category in TRANSIENT
