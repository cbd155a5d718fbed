"""Whether a request names something that its provider keeps, so that no other could answer it."""

import json
import re

from .._json import DECODE_ERRORS, Payload, dump

# A tool's schema may have such a key too, but there its value is an object.
_STORED_STATE = re.compile(
    rb'"(?:previous_response_id|previous_interaction_id|conversation|conversation_id|container'
    rb'|cachedContent|cached_content|file_id|fileUri|file_uri|continuationToken|agent_id)"\s*:\s*"'
    rb'|"(?:file_ids|vector_store_ids|fileSearchStoreNames|file_search_store_names)"\s*:\s*\[\s*"'
    rb'|"(?:conversation|container|prompt)"\s*:\s*\{\s*"(?:id|skills|version|variables)"'
    rb'|"type"\s*:\s*"item_reference"|"id"\s*:\s*"rs_|"uri"\s*:\s*"[^"]{0,200}files/'
    rb'|(?:"input"\s*:\s*\[|"audio"\s*:|\},)\s*\{\s*"id"\s*:\s*"[^"]{1,200}"\s*\}'  # Only an id.
)
_STORED_IN_PATH = re.compile(r"/(?:threads|conversations|sessions)/")
# Beside a tool's name, these hold what the application gave the tool or got from it.
_TOOL_DATA = ("args", "arguments", "input", "response", "result")
_VALUES_TO_READ = ("type", "id", "uri")  # Of any other string, the pattern needs only the key.


def names_stored_state(path: str, body: bytes) -> bool:
    return bool(_STORED_IN_PATH.search(path) or _STORED_STATE.search(_outline_of(body)))


def _outline_of(body: bytes) -> bytes:
    """The body without an application's data, or the text of a prompt, which is slow to search."""
    try:
        return dump(json.loads(body, object_hook=_outline_of_object)).encode()
    except DECODE_ERRORS:
        return body


def _outline_of_object(fields: Payload) -> Payload:
    fields.pop("metadata", None)
    if "name" in fields:
        for key in _TOOL_DATA:
            fields.pop(key, None)
    for key, value in fields.items():
        if type(value) is str and key not in _VALUES_TO_READ:
            fields[key] = ""
    return fields
