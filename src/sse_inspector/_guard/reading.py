"""How the guard reads a response: frame by frame if it is an answer's stream, or else untouched."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _clock
from .._errors.failure import TRANSIENT
from .._errors.normalize import normalize
from .._framing.sse import SSE
from .._inspect.inspector import Body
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


class Reading:
    def __init__(
        self, response: httpx.Response, traits: RequestTraits, observes: bool, is_recovery: bool
    ) -> None:
        """A recovery's response goes into a stream that the caller has, so it had to be one."""
        self.response = response
        self._traits = traits
        self._source = httpx_source(response, owner=response.stream)
        self._body = traits.body_of(response)
        self._is_an_answer = self._body is Body.STREAM and traits.expects_an_answer_in(response)
        self.is_framed = is_recovery or (self._is_an_answer and not observes)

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
        session.is_feed = traits.is_feed or is_unexpected
        if traits.is_feed or (is_unexpected and traits.dialect is None):
            session.inspector.expect_any_events()
        if not traits.gets_stream:
            start_stream_timers(session.timers, policy, traits)
        exchange.start_reading(self._source, link=link)

    def _start_untouched(self, exchange: Exchange, link: Link | None) -> None:
        session = exchange.session
        status = self._source.status
        if self._body is Body.STREAM:
            session.is_feed = self._traits.is_feed or not self._is_an_answer
        else:
            session.is_feed = status < 400 and self._traits.may_leave_unread(self.response)
        if session.is_feed:
            session.inspector.expect_any_events()
        read_untouched(exchange, self._source, self._body, link)
        # A read that times out loses the body, so only one that we would discard is hurried.
        is_hurried = status >= 400 and exchange.hold.is_holding and _is_transient(status)
        session.timers.limit(ERROR_BODY_TIMEOUT if is_hurried else None, None, _clock.now())


def read_untouched(exchange: Exchange, source: Source, body: Body, link: Link | None) -> None:
    decoder = source.decoder
    source.decoder = None
    is_read = source.status >= 400 or body not in (Body.OTHER, Body.OTHER_STREAM)
    outlet = Untouched(exchange.session, decoder.decode if decoder and is_read else None)
    exchange.session.read_head(source.status, source.headers, body)
    exchange.start_reading(source, outlet, link)


def start_stream_timers(timers: Timers, policy: Policy, traits: RequestTraits) -> None:
    """A feed gets the deadline alone, until it turns out to be an answer."""
    first_output = None if traits.is_feed else policy.first_output_timeout
    timers.limit(first_output, policy.idle_timeout, _clock.now())


def _is_transient(status: int) -> bool:
    return normalize(None, status=status).category in TRANSIENT
