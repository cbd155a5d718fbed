"""Passing upstream's chunks to the client, within the deadline."""

from contextlib import aclosing
from math import inf

import anyio

from .. import _clock
from .client import Client
from .relay import Relay

LAST_WORDS = 1.0  # Seconds after the deadline in which the error frame may still go out.
_CHUNKS_A_TURN = 64  # Neither end need ever suspend, and other requests must not starve.


async def pass_on(relay: Relay, client: Client) -> None:
    """Send everything up to the end or the fault, and close upstream."""
    session = relay.session
    try:
        if session.timers.deadline == inf:
            await _send_chunks(relay, client)
            return
        # The session meets the deadline itself, unless the client or a transform holds it up.
        left = max(session.timers.deadline - _clock.now(), 0)
        with anyio.move_on_after(left + LAST_WORDS / 2) as wait:
            await _send_chunks(relay, client)
        if wait.cancelled_caught:
            session.end(session.timers.expiry(max(_clock.now(), session.timers.deadline)))
    finally:
        await relay.aclose()


async def _send_chunks(relay: Relay, client: Client) -> None:
    source = await relay.open()
    if source is None:
        return
    count = 0
    async with aclosing(relay.chunks(source)) as chunks:
        hold = relay.exchange.hold
        async for chunk in chunks:
            if hold.is_holding:
                hold.add(chunk, relay.output.progress)
                # Once a heartbeat has sent the status, only JSON is still worth holding.
                if hold.is_holding and (relay.is_json or not client.has_status):
                    continue
                chunk = hold.release()
            await client.write(chunk)
            count += 1
            if count % _CHUNKS_A_TURN == 0:
                await anyio.lowlevel.checkpoint()
