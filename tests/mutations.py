"""Breaking healthy streams, by design or at random, and what the official helpers make of them."""

import copy
import json
import warnings

from sdks import MESSAGES, assembled, serving

from sse_inspector import Event, Framer

GONE = object()
ODD_VALUES = [None, "", "x", "not base64!", 0, 1, 7, -1, 1.5, True, [], ["x"], [{}], {}, {"x": 1}]


def parsed(body):
    """Each event as a list of its name and its data, which is decoded unless it is `[DONE]`."""
    return [[e.event, e.data if e.data == "[DONE]" else e.json()] for e in Framer().feed(body)]


def encoded(events):
    return b"".join(
        Event(name, data if isinstance(data, str) else json.dumps(data)).encode()
        for name, data in events
    )


class Stream:
    """A script's events, numbered from 1 as findings are. Each edit gives a new stream."""

    def __init__(self, dialect, events):
        self.dialect = dialect
        self.events = events

    @classmethod
    def of(cls, script):
        return cls(script.dialect, parsed(script.body))

    def set(self, number, path, value):
        events = copy.deepcopy(self.events)
        *outer, last = (int(key) if key.isdigit() else key for key in path.split("."))
        holder = events[number - 1][1]
        for key in outer:
            holder = holder[key]
        if value is GONE:
            del holder[last]
        else:
            holder[last] = value
        return Stream(self.dialect, events)

    def insert(self, number, data, name="message"):
        return self._replace(number, 0, [name, data])

    def drop(self, number):
        return self._replace(number, 1)

    def rename(self, number, name):
        return self._replace(number, 1, [name, self.events[number - 1][1]])

    def copy(self, number, to=None):
        return self._replace(to or number, 0, copy.deepcopy(self.events[number - 1]))

    def swap(self, number):
        return self._replace(number, 2, self.events[number], self.events[number - 1])

    def _replace(self, number, count, *others):
        events = list(self.events)
        events[number - 1 : number - 1 + count] = others
        return Stream(self.dialect, events)

    def wire(self, old=b"", new=b""):
        """The dialect and the bytes, with the first `old` in them replaced."""
        return self.dialect, encoded(self.events).replace(old, new, 1)


def _places(value, path=()):
    """The path of everything inside a JSON value."""
    keys = value if isinstance(value, dict) else range(len(value) if type(value) is list else 0)
    for key in keys:
        yield (*path, key)
        yield from _places(value[key], (*path, key))


def mutated(events, random):
    """The events with one change, and what that was."""
    events = copy.deepcopy(events)
    at = random.randrange(len(events))
    places = list(_places(events[at][1]))
    kinds = ["drop", "double", "swap", "rename"] + ["remove", "change", "change"] * bool(places)
    kind = random.choice(kinds)
    detail = None
    if kind == "drop":
        del events[at]
    elif kind == "double":
        events.insert(at, copy.deepcopy(events[at]))
    elif kind == "swap":
        events[at : at + 2] = reversed(events[at : at + 2])
    elif kind == "rename":
        detail = random.choice(["message", "ping", "other", random.choice(events)[0]])
        events[at][0] = detail
    else:
        detail = _change_field(events[at][1], random.choice(places), kind, random)
    return events, (kind, at + 1, detail)


def _change_field(holder, path, kind, random):
    for key in path[:-1]:
        holder = holder[key]
    if kind == "remove":
        del holder[path[-1]]
        return path
    holder[path[-1]] = copy.deepcopy(random.choice(ODD_VALUES))
    return (*path, holder[path[-1]])


def _read_chat(client):
    with client.chat.completions.stream(model="m", messages=MESSAGES) as stream:
        list(stream)


def _read_responses(client):
    with client.responses.stream(model="m", input="Hi") as stream:
        list(stream)


def _read_anthropic(client):
    with client.messages.stream(model="m", max_tokens=9, messages=MESSAGES) as stream:
        list(stream)


# A helper does more work, and so can fail in more ways, when its events are read one by one.
_READ_EVENTS = {"chat": _read_chat, "responses": _read_responses, "anthropic": _read_anthropic}


class Helper:
    """An SDK's stream helper. One client serves all bodies, since making one is slow."""

    def __init__(self, dialect):
        self._dialect = dialect
        self._body = b""
        self.client = serving(dialect, self)

    def __iter__(self):
        yield self._body

    def answer(self, body):
        """The text and the calls, or else the exception."""
        self._body = body
        with warnings.catch_warnings(action="ignore"):
            try:
                _READ_EVENTS.get(self._dialect, id)(self.client)
                return assembled(self._dialect, self.client)
            except Exception as crash:
                return crash
