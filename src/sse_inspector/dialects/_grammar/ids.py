"""Telling the ids that providers make from those that gateways make up."""

import re

_UUID_OR_HEX = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-|[0-9a-f]{16}|\A[0-9a-f]{8,}\Z")
_OTHERS_PREFIXES = ("chatcmpl", "cmpl-", "gen-", "gen_", "msg_", "resp_")


def has_both_cases(text: str) -> bool:
    """Random letters and digits do. Hexadecimal ones do not."""
    return text not in (text.lower(), text.upper())


def is_uuid_or_hex(text: str) -> bool:
    return _UUID_OR_HEX.search(text) is not None


def may_be_googles(response_id: str) -> bool:
    """Google's is base64, or absent. Since it promises no form, only others' are ruled out."""
    return not is_uuid_or_hex(response_id) and not response_id.startswith(_OTHERS_PREFIXES)
