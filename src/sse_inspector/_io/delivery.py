"""Handing the bytes of a request's attempts to the caller, as one stream.

All state is in `Attempts`, so a second iteration goes on where the first stopped, as the openai
SDK expects. Dropping an unfinished iteration closes upstream, as it does without us.
"""

from collections.abc import AsyncGenerator, Callable, Generator

from .attempts import Attempts
from .coroutines import run_blocking
from .readers import BlockingReader


async def deliver(get_attempts: Callable[[], Attempts]) -> AsyncGenerator[bytes, None]:
    """Attempts that have not started do so at the first step, and their deadline with them."""
    attempts = get_attempts()
    try:
        await attempts.start()
        while (reader := attempts.current.reader) is not None:
            if held := attempts.take_held():
                yield held
            while not reader.sink.is_over:
                if chunk := b"".join(await reader.read()):
                    yield chunk
            if not await attempts.recover():
                break
        if last_frame := attempts.take_last_frame():
            yield last_frame
        attempts.raise_error()
    finally:
        await attempts.aclose()


def deliver_blocking(attempts: Attempts) -> Generator[bytes, None, None]:
    try:
        while isinstance(reader := attempts.current.reader, BlockingReader):
            if held := attempts.take_held():
                yield held
            while not reader.sink.is_over:
                if chunk := b"".join(reader.read_now()):
                    yield chunk
            if not run_blocking(attempts.recover()):
                break
        if last_frame := attempts.take_last_frame():
            yield last_frame
        attempts.raise_error()
    finally:
        run_blocking(attempts.aclose())
