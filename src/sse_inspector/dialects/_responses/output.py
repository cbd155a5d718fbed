"""Following a response's list of items, from their events to the final `output`."""

from collections.abc import Sequence

from ..._json import Payload, as_count, as_object, as_text
from .._grammar.calls import CallLog
from .._grammar.notes import Notes, quoted
from .grammar import ANSWER_ITEMS, CALLS, Responses
from .items import Identity, Item, identity_of

_FINAL = "the final output"


class Output:
    def __init__(self, notes: Notes) -> None:
        self.is_from_start = True
        """False if the stream was resumed, so that some of its items began unseen."""
        self._notes = notes
        self._items: dict[int, Item] = {}
        self._done: dict[Identity, int] = {}
        self._calls = CallLog(notes)
        self._first_added: int | None = None
        self._latest: Item | None = None

    def add(self, index: int | None, item: Payload) -> None:
        count = len(self._items)
        if index is None:
            index = count
        if index in self._items:
            self._notes.add(Responses.ITEM_TWICE, f"Two items are added at the index {index}.")
        elif index != count and self.is_from_start:
            self._notes.add(Responses.ITEM_INDEX, f"A new item has the index {index}, not {count}.")
        if self._latest is not None and not self._latest.is_done:
            self._notes.add(Responses.ITEMS_OVERLAP, "An item is added before the last is done.")
        if self._first_added is None:
            self._first_added = index
        self._latest = Item(self._notes, index, item)
        self._items[index] = self._latest

    def item_for(self, kind: str, event: Payload, wanted: str, is_needed: bool) -> Item | None:
        """The item that an event is about, which should be of the type `wanted`, if that is set."""
        index = as_count(event.get("output_index"))
        if index is None:
            return None
        rule = Responses.NO_ITEM if is_needed else Responses.LOOSE_EVENT
        item = self._items.get(index)
        if item is None and self._began_unseen(index):
            item = Item(self._notes, index, {"type": wanted}, is_from_start=False)
            self._items[index] = item
        if item is None:
            self._notes.add(rule, f"{quoted(kind)} is about item {index}, which was never added.")
        elif wanted and item.kind not in ("", wanted):
            self._notes.add(rule, f"{quoted(kind)} is about item {index}, which is no {wanted}.")
            return None
        else:
            item.kind = item.kind or wanted  # An item that began unseen shows its type only now.
            item.check_event(kind, event)
        return item

    def end(self, event: Payload) -> None:
        index = as_count(event.get("output_index"))
        whole = as_object(event.get("item"))
        if index is None or not whole:
            return
        if index not in self._items:
            if not self._began_unseen(index):
                self._notes.add(
                    Responses.LOOSE_EVENT, f"Item {index} is done, but was never added."
                )
            self._items[index] = Item(self._notes, index, whole, is_from_start=False)
        item = self._items[index]
        if not item.is_done:
            self._check_call(whole, self._calls)
        item.end(whole)
        if self._done.setdefault(item.identity, index) != index:
            rule = item.rule_for(Responses.ITEM_TWICE)
            self._notes.add(rule, f"{item.subject} has the id of an earlier one.")

    def check_completed(self, output: Sequence[Payload] | None) -> None:
        streamed = [self._items[index] for index in sorted(self._items)]
        for item in streamed:
            if not item.is_done:
                rule = Responses.NOT_DONE if output else Responses.ITEM_LOST
                self._notes.add(rule, f"{item.subject} gets no `output_item.done`.")
        self._calls.check_all_whole()
        if output:
            self._check_listed(output)
            self._compare(streamed, output)
        elif output is not None and streamed:
            self._notes.add(Responses.EMPTY_OUTPUT, "The final output lists none of the items.")

    def _began_unseen(self, index: int) -> bool:
        return not self.is_from_start and (self._first_added is None or index < self._first_added)

    def _check_call(self, item: Payload, calls: CallLog) -> None:
        kind, call_id = identity_of(item)
        if kind not in CALLS:
            return
        name = as_text(item.get("name"))
        arguments = as_text(item.get(CALLS[kind]))
        calls.add(call_id, name, arguments)
        if kind == "function_call" and item.get("status") != "incomplete":
            calls.check_json(name, arguments)

    def _check_listed(self, output: Sequence[Payload]) -> None:
        calls = CallLog(self._notes)
        seen = set()
        for item in output:
            self._check_call(item, calls)
            identity = identity_of(item)
            if identity in seen and identity[0] in ANSWER_ITEMS:
                self._notes.add(Responses.ITEM_TWICE, "The final output lists an item twice.")
            seen.add(identity)
        calls.check_all_whole()

    def _compare(self, streamed: list[Item], output: Sequence[Payload]) -> None:
        places = _places_of(streamed, output)
        order = [place for item, place in places.items() if item.kind in ANSWER_ITEMS]
        if order != sorted(order):
            self._notes.add(Responses.OUTPUT_ORDER, "The final output has the items reordered.")
        for item in streamed:
            if item in places:
                item.compare(output[places[item]], _FINAL)
            else:
                is_harmless = item.is_done and not item.has_content
                rule = (
                    Responses.OUTPUT_DIFFERS if is_harmless else item.rule_for(Responses.ITEM_LOST)
                )
                self._notes.add(rule, f"{item.subject} is not in {_FINAL}.")
        if not self.is_from_start:
            return
        has_text = any(item.kind == "message" and item.has_content for item in streamed)
        for place in sorted(set(range(len(output))).difference(places.values())):
            kind = as_text(output[place].get("type"))
            adds_text = has_text and kind == "message" and output[place].get("content")
            rule = Responses.CONTENT_DIFFERS if adds_text else Responses.OUTPUT_DIFFERS
            self._notes.add(rule, f"The final output has a {quoted(kind)} that was not streamed.")


def _places_of(streamed: list[Item], output: Sequence[Payload]) -> dict[Item, int]:
    """Where the output has each item: under its id, or else as the next one of its type."""
    by_identity = {identity_of(whole): place for place, whole in enumerate(output)}
    known = {item.identity for item in streamed}
    others: dict[str, list[int]] = {}
    for identity, place in reversed(by_identity.items()):
        if identity not in known:
            others.setdefault(identity[0], []).append(place)
    places = {}
    for item in streamed:
        if item.identity in by_identity:
            places[item] = by_identity[item.identity]
        elif others.get(item.kind):
            places[item] = others[item.kind].pop()
    return places
