"""The probe's client: it makes one check's request, and notes what comes of it."""

from dataclasses import dataclass

import anyio
import httpx

from ..._json import Payload
from . import sample
from .checks import Check
from .observation import Observation
from .sdks import Ending, Reply
from .upstream import ProbeUpstream

_MAX_BODY_BYTES = 1024 * 1024
# A client that is to leave does so after this share of the time, even if no text has come.
_SHARE_BEFORE_LEAVING = 0.6
_POLL_INTERVAL = 0.01


@dataclass(frozen=True, kw_only=True)
class ProbeClient:
    http: httpx.AsyncClient
    url: str
    dialect: str
    model: str
    timeout: float
    upstream: ProbeUpstream

    async def observe(self, check: Check) -> Observation:
        reply = Reply()
        share = _SHARE_BEFORE_LEAVING if check.client_leaves else 1
        with anyio.move_on_after(self.timeout):
            with anyio.move_on_after(self.timeout * share):
                await self._ask(check, reply)
            while check.awaits_hang_up and self._is_upstream_busy(check):
                await anyio.sleep(_POLL_INTERVAL)
        requests = self.upstream.requests_for(check)
        return Observation(self.dialect, reply, requests, self.upstream.keys_for(check))

    async def _ask(self, check: Check, reply: Reply) -> None:
        try:
            async with self.http.stream("POST", self.url, json=self._body(check)) as response:
                reply.status = response.status_code
                reply.headers = dict(response.headers)
                async for chunk in response.aiter_bytes():
                    reply.body += chunk
                    if self._has_read_enough(check, reply):
                        return
                reply.connection = Ending.EOF
        except httpx.HTTPError:
            reply.connection = Ending.DROPPED

    def _body(self, check: Check) -> Payload:
        prompt = self.upstream.prompt_for(check)
        return sample.request_body(self.dialect, self.model, prompt, with_tool=check.declares_tool)

    def _has_read_enough(self, check: Check, reply: Reply) -> bool:
        if len(reply.body) > _MAX_BODY_BYTES:
            return True
        return check.client_leaves and bool(Observation(self.dialect, reply).answer.text)

    def _is_upstream_busy(self, check: Check) -> bool:
        return not all(request.finished for request in self.upstream.requests_for(check))
