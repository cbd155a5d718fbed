"""Adding up the token counts that a stream gives along the way."""

from .._report import Usage


def merged(old: Usage, new: Usage) -> Usage:
    """Counts are cumulative, and one that is missing or 0 means "as before"."""
    has_lost_cache = (
        new.cached_tokens < old.cached_tokens or new.cache_write_tokens < old.cache_write_tokens
    )
    has_totals = new.input_tokens and new.output_tokens
    if has_totals and not has_lost_cache and new.reasoning_tokens >= old.reasoning_tokens:
        return new
    input_tokens = _latest(old.input_tokens, new.input_tokens)
    if has_lost_cache and not (new.cached_tokens or new.cache_write_tokens):
        # Anthropic may repeat its input without the cache's share of it.
        input_tokens = max(input_tokens or 0, old.input_tokens or 0)
    return Usage(
        input_tokens,
        _latest(old.output_tokens, new.output_tokens),
        new.cached_tokens or old.cached_tokens,
        new.cache_write_tokens or old.cache_write_tokens,
        new.reasoning_tokens or old.reasoning_tokens,
    )


def _latest(old: int | None, new: int | None) -> int | None:
    return new if new or old is None else old
