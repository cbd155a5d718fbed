"""One request under the guard, from the client's call to the response that it gets.

It is written once for async and blocking clients: all I/O goes through `send` and the reader.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING

from .. import _clock
from .._io.attempts import Attempts, Tally
from .._io.httpx_shapes import library_of
from .._io.readers import Reader
from .._io.reporting import OnReport
from .._options import check_type
from .._report import Report
from .._retry.policy import Policy, Replay
from . import sdk_retries
from .reading import ResponsePlan
from .redirects import origin_of
from .request import RequestTraits
from .scopes import current_scope
from .sender import GuardSender
from .settings import POLICY, Settings
from .streams import as_stream
from .trail import TRAIL, Trail
from .upstream import RequestRefused

if TYPE_CHECKING:
    import httpx


async def call(
    settings: Settings,
    request: httpx.Request,
    send: Callable[[httpx.Request], object],
    reader_type: type[Reader],
) -> httpx.Response:
    earlier = sdk_retries.failure_to_repeat(request)
    if earlier is not None and earlier.repeat_failure is not None:
        request.extensions = {**request.extensions, TRAIL: earlier}
        return earlier.repeat_failure()
    trail = _trail_for(request, settings)
    request.extensions = {**request.extensions, TRAIL: trail}
    sender = GuardSender(
        settings, request, RequestTraits(request), trail, send, reader_type.is_blocking
    )
    if sdk_retries.is_sdk_retry(request) and sender.stops_sdk_retries:
        _limit_an_sdks_retry(request, trail)
    trail.stops_sdk_retries = sender.stops_sdk_retries
    attempts = Attempts(sender, trail.tally, reader_type, settings.options, _reporter(settings))
    await attempts.start()
    plan = sender.plan
    if plan is None:
        attempts.raise_error()
        raise library_of(request).ReadError("The request was closed before its response came.")
    if plan.response.status_code >= 400:
        attempts.current.session.timers.keep_only_deadline(_clock.now())  # The caller reads it.
    if sender.route is not None and attempts.current.session.inspector.progress.has_output:
        sender.route.note_output()
    response = _response_of(plan, sender, attempts, trail, reader_type)
    trail.stops_sdk_retries = sender.stops_sdk_retries
    if response.status_code >= 400 and trail.stops_sdk_retries:
        sdk_retries.forbid_retry(response.headers)
        if sdk_retries.ignores_the_header(request) and attempts.current.is_over:
            trail.repeat_failure = sdk_retries.response_again(
                response, attempts.current.hold.peek()
            )
    return response


def _trail_for(request: httpx.Request, settings: Settings) -> Trail:
    last: Trail | None = request.extensions.get(TRAIL)
    if last is not None and last.was_redirected and last.request_id != id(request):
        if settings.upstreams:
            raise RequestRefused("redirects are not followed while upstreams are pinned")
        return Trail(last.tally, id(request), last.origin, credentials=last.credentials)
    scope = current_scope.get()
    policy = request.extensions.get(POLICY, scope.policy or settings.policy)
    check_type(POLICY, policy, Policy)
    if settings.observe:
        policy = Policy(id=policy.id)
    return Trail(
        Tally(policy, scope.feature or settings.feature), id(request), origin_of(request.url)
    )


def _reporter(settings: Settings) -> OnReport | None:
    """The scopes are those of the moment of the request, wherever its body is read later."""
    collectors = current_scope.get().collectors
    on_report = settings.on_report
    if not collectors:
        return on_report

    def collect(report: Report) -> object:
        for calls in collectors:
            calls.reports.append(report)
        return None if on_report is None else on_report(report)

    return collect


def _limit_an_sdks_retry(request: httpx.Request, trail: Trail) -> None:
    """Give an SDK's retry one attempt, or refuse it, so that its retries and ours do not multiply.

    The SDK may be retrying a body that failed after we had handed it on.
    """
    policy = trail.tally.policy
    if policy.replay is not Replay.SAFE:
        trail.stops_sdk_retries = True
        raise library_of(request).TransportError(
            f'An SDK tried to send a request again, which replay="{policy.replay}" forbids.'
        )
    trail.tally.policy = dataclasses.replace(policy, max_attempts=1)


def _response_of(
    plan: ResponsePlan,
    sender: GuardSender,
    attempts: Attempts,
    trail: Trail,
    reader_type: type[Reader],
) -> httpx.Response:
    upstream = plan.response
    library = library_of(upstream)
    stream = as_stream(attempts, library, upstream.stream, is_blocking=reader_type.is_blocking)
    response = library.Response(
        upstream.status_code,
        headers=upstream.headers,
        stream=stream,
        extensions={**upstream.extensions, TRAIL: trail},
    )
    for name in ("content-encoding", "content-length") if plan.is_decompressed else ():
        if name in response.headers:
            del response.headers[name]
    if sender.route is not None and sender.route.is_at_another_origin:
        response.headers.pop("set-cookie", None)  # The client would file it under the first origin.
    return response
