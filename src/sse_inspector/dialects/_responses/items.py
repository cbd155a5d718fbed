"""Following the items of a response: their parts, their deltas, and each time they are repeated."""

from collections.abc import Iterator, Sequence

from ..._json import Payload, as_count, as_object, as_objects, as_text
from .._grammar.notes import Notes, quoted
from .._grammar.rules import Rule, Shared
from .._grammar.texts import check_characters, digest_of
from .grammar import ANSWER_ITEMS, CALLS, PART_LISTS, Flow, Responses

Identity = tuple[str, str]


def identity_of(item: Payload) -> Identity:
    """What the openai helper knows an item by."""
    kind = as_text(item.get("type"))
    return kind, as_text(item.get("call_id") if kind in CALLS else item.get("id"))


def text_of(part: Payload) -> str:
    return as_text(part.get("text") or part.get("refusal"))


class Part:
    """A part's text, or a call's arguments."""

    def __init__(self, kind: str, opening: str, *, is_from_start: bool) -> None:
        self.kind = kind
        self.digest = digest_of(opening)
        self.is_from_start = is_from_start
        """False if the stream was resumed in the middle of it."""
        self.is_told = False
        """Deltas or a done event have said what it holds."""
        self.is_whole = False
        """The last to say so was no delta."""
        self.awaited: set[str] = set()
        """The done events that are still due."""
        self.done: set[str] = set()


class Item:
    def __init__(self, notes: Notes, index: int, item: Payload, is_from_start: bool = True) -> None:
        self.identity = identity_of(item)
        self.kind = self.identity[0]
        self.subject = f"Item {index}"
        self.is_from_start = is_from_start
        self.is_done = False
        self._notes = notes
        self._head = _head_of(item)
        notes.count_record(self.kind, *self._head.values())
        opening = as_text(item.get(CALLS.get(self.kind, "")))
        self._arguments = Part("", opening, is_from_start=is_from_start)
        self._lists: dict[str, dict[int, Part]] = {name: {} for name in PART_LISTS.values()}
        for name in self._lists:
            for part in as_objects(item.get(name)):
                self._append(name, part)

    @property
    def has_content(self) -> bool:
        return self.kind in CALLS or any(part.digest.length for part in self._all_parts())

    def rule_for(self, rule: Rule) -> Rule:
        """All that the helper can hold against an item of a built-in tool is one rule."""
        return rule if self.kind in ANSWER_ITEMS or not self.kind else Responses.TOOL_ITEM

    def check_event(self, kind: str, event: Payload) -> None:
        item_id = self._head["id"]
        if item_id and as_text(event.get("item_id")) not in ("", item_id):
            problem = f"{self.subject} has the id {quoted(item_id)}, but an event gives another."
            self._notes.add(Responses.ITEM_ID, problem)
        if self.is_done:
            problem = f"{self.subject} gets {quoted(kind)} after it is done."
            self._notes.add(Responses.AFTER_DONE, problem)

    def add_part(self, name: str, event: Payload) -> None:
        parts = self._lists[PART_LISTS[name]]
        index = as_count(event.get(f"{PART_LISTS[name]}_index"))
        if self.is_from_start and index not in (None, len(parts)):
            problem = f"A new part has the index {index}, not {len(parts)}."
            self._notes.add(Responses.PART_INDEX, problem)
        place = None if self.is_from_start else index
        part = self._append(PART_LISTS[name], as_object(event.get("part")), place)
        part.is_from_start = True
        part.awaited.add(name)

    def end_part(self, name: str, event: Payload) -> None:
        whole = as_object(event.get("part"))
        part = self._part(PART_LISTS[name], event, as_text(whole.get("type")), is_needed=False)
        self._end(part, name, text_of(whole) if whole else None)

    def add_delta(self, name: str, flow: Flow, event: Payload) -> None:
        part = self._part_for(flow, event)
        piece = as_text(event.get("delta"))
        check_characters(piece, self._notes)
        if name in part.done:
            problem = f"{self.subject} gets a delta after `{name}.done`."
            self._notes.add(Responses.AFTER_DONE, problem)
        else:
            part.awaited.add(name)
        part.digest = part.digest.plus(piece)
        part.is_whole = False
        part.is_told = part.is_told or (part.is_from_start and bool(piece))

    def end_flow(self, name: str, flow: Flow, event: Payload) -> None:
        whole = event.get(flow.field)
        self._end(self._part_for(flow, event), name, whole if type(whole) is str else None)

    def end(self, item: Payload) -> None:
        """`response.output_item.done` has come."""
        status = as_text(item.get("status"))
        if self.is_done:
            self._note_done_twice("output_item")
        elif status != "incomplete":
            self._check_all_done()
        if status == "in_progress" and self.kind in ANSWER_ITEMS:
            self._notes.add(Responses.STATUS, f"{self.subject} is done, but still `in_progress`.")
        self.compare(item, "`output_item.done`")
        self.identity = identity_of(item)
        self.kind = self.identity[0]
        self.is_done = True

    def compare(self, item: Payload, source: str) -> None:
        """The whole item again. From now on, it is what later repeats must match."""
        self._compare_head(item, source)
        if type(arguments := item.get(CALLS.get(self.kind, ""))) is str:
            self._settle(self._arguments, arguments, source)
        if self.kind in ANSWER_ITEMS:
            for name in self._lists:
                self._compare_parts(name, as_objects(item.get(name)), source)

    def _all_parts(self) -> Iterator[Part]:
        yield self._arguments
        for parts in self._lists.values():
            yield from parts.values()

    def _check_all_done(self) -> None:
        for part in self._all_parts():
            for name in sorted(part.awaited):
                self._notes.add(Responses.NOT_DONE, f"{self.subject} gets no `{name}.done`.")

    def _note_done_twice(self, name: str) -> None:
        rule = Shared.CALL_TWICE if self.kind in CALLS else Responses.DONE_TWICE
        self._notes.add(rule, f"{self.subject} gets `{name}.done` twice.")

    def _compare_head(self, item: Payload, source: str) -> None:
        head = _head_of(item)
        self._notes.count_record(*head.values())
        for field, earlier in self._head.items():
            may_come_late = field == "name" or (field == "id" and self.kind in CALLS)
            if head[field] != earlier and (earlier or (self.is_from_start and not may_come_late)):
                problem = f"{self.subject} has another `{field}` in {source}."
                self._notes.add(self._rule_for_change(field), problem)
        self._head = head

    def _rule_for_change(self, field: str) -> Rule:
        if field == "id" and self.is_done and self.kind not in CALLS:
            return Responses.ITEM_ID
        return Responses.ITEM_CHANGED if field == "type" else self.rule_for(Responses.ITEM_CHANGED)

    def _compare_parts(self, name: str, wholes: Sequence[Payload], source: str) -> None:
        parts = self._lists[name]
        for index in [index for index in parts if index >= len(wholes)]:
            self._settle(parts.pop(index), "", source)
        for index, whole in enumerate(wholes):
            kind = as_text(whole.get("type"))
            if index not in parts:
                part = self._append(name, {"type": kind}, index)
                part.is_told = self.is_done
                part.is_whole = self.is_done
            elif self.kind == "message" and parts[index].kind != kind:
                problem = f"{self.subject} has a part of another type in {source}."
                self._notes.add(Responses.CONTENT_DIFFERS, problem)
            self._settle(parts[index], text_of(whole), source)

    def _end(self, part: Part, name: str, whole: str | None) -> None:
        if name in part.done:
            self._note_done_twice(name)
        part.awaited.discard(name)
        part.done.add(name)
        if whole is not None:
            self._settle(part, whole, f"`{name}.done`")

    def _settle(self, part: Part, whole: str, source: str) -> None:
        digest = digest_of(whole)
        is_reasoning = self.kind == "reasoning"
        if part.is_told and digest != part.digest:
            rule = Responses.CONTENT_DIFFERS if part.is_whole else Responses.DELTAS_DIFFER
            earlier = "an earlier done event" if part.is_whole else "its deltas"
            problem = f"{self.subject} holds something else in {source} than in {earlier}."
            self._notes.add(Responses.REASONING_DIFFERS if is_reasoning else rule, problem)
        elif not part.is_told and part.is_from_start and whole and not is_reasoning:
            self._notes.add(Responses.NO_DELTAS, f"{self.subject} has content that no delta had.")
        part.digest = digest
        part.is_told = True
        part.is_whole = True

    def _part_for(self, flow: Flow, event: Payload) -> Part:
        if not flow.parts:
            return self._arguments
        return self._part(flow.parts, event, flow.part, is_needed=flow.is_followed)

    def _part(self, name: str, event: Payload, kind: str, is_needed: bool) -> Part:
        """The part that an event is about. If it was never added, it is taken to be there now."""
        parts = self._lists[name]
        index = as_count(event.get(f"{name}_index")) or 0
        rule = Responses.NO_PART if is_needed else Responses.LOOSE_EVENT
        if index not in parts:
            self._append(name, {"type": kind}, index)
            if self.is_from_start and kind != "reasoning_text":  # That needs no part of its own.
                self._notes.add(rule, f"Part {index} of {self.subject.lower()} was never added.")
        elif self.kind == "message" and kind not in ("", parts[index].kind):
            problem = f"Part {index} of {self.subject.lower()} is no {quoted(kind)}."
            self._notes.add(rule, problem)
        return parts[index]

    def _append(self, name: str, whole: Payload, index: int | None = None) -> Part:
        part = Part(as_text(whole.get("type")), text_of(whole), is_from_start=self.is_from_start)
        self._notes.count_record(part.kind)
        parts = self._lists[name]
        parts[len(parts) if index is None else index] = part
        return part


def _head_of(item: Payload) -> dict[str, str]:
    return {field: as_text(item.get(field)) for field in ("type", "id", "call_id", "name")}
