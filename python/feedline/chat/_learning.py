"""Learns the text around each kind of turn, by having Jinja render conversations of markers, and
checks it on random ones. docs/formats/chat.md says what the result means."""

import functools
import itertools
import json
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jinja2.nodes

from ._template import Refusal, Template, say, template_of

Roles = Sequence[str]
Part = dict[str, str]

SYSTEM, USER, ASSISTANT = ROLES = ("system", "user", "assistant")
PLACES = ("last", "before last", "earlier")
STRIPS = {"none": "", "newlines": "\n", "space": None}
MOST_PARTS = 8
CHECKS = 300

# Each way of stripping leaves another part of these.
LEFT, RIGHT = "\n\v", "\f\n"
MARKER = re.compile("\ufdd0(\\d+)\ufdd0")

FRAGMENTS = [
    *("The", "cat", "SAT", "12345", "naïve", "中文", "😀", "İß", "a b", "x" * 50),
    *("  ", "\n\n", "\r\n", "\n\n\n", "{{ x }}", "%s", *" \n\t\r\x1f\x85\xa0\u2003\u200b"),
    *"!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~",
]


class Unlearnable(Exception):
    """Its message follows the word "since"."""


class Case(NamedTuple):
    """All that the text around a turn may depend on."""

    system: bool
    previous: str | None
    role: str
    place: str


def _cases(roles: Roles) -> dict[int, Case]:
    """By the index of the message. A system prompt at the start is no turn, but a part of some."""
    system = roles[0] == SYSTEM
    return {
        at: Case(
            system,
            roles[at - 1] if at > system else None,
            roles[at],
            PLACES[min(len(roles) - 1 - at, 2)],
        )
        for at in range(system, len(roles))
    }


def _alternating(count: int, system: bool) -> tuple[str, ...]:
    return (SYSTEM,) * system + ((USER, ASSISTANT) * count)[:count]


USUAL_ORDERS = [_alternating(count, system) for system in (False, True) for count in range(1, 8)]
ANY_ORDERS = [
    (*system, *start, *rest)
    for system in ((), (SYSTEM,))
    for start in ((), (USER,), (USER, ASSISTANT))
    for count in (1, 2, 3)
    for rest in itertools.product(ROLES, repeat=count)
    if (*system, *start, *rest) != (SYSTEM,)
]


def _strip(text: str, left: str, right: str) -> str:
    return text.lstrip(STRIPS[left]).rstrip(STRIPS[right])


@dataclass
class Learnt:
    """A turn has its parts, or the words with which the template refuses it."""

    turns: dict[Case, list[Part] | str] = field(default_factory=dict)
    tested: list[str] = field(default_factory=list)
    tests_blank: bool = False

    def render(self, roles: Roles, contents: Sequence[str]) -> str | None:
        """What learnt.c makes of it; None where that asks the engine."""
        for content in contents:
            if (self.tests_blank and not content.strip()) or any(map(content.count, self.tested)):
                return None
        text = []
        for at, case in _cases(roles).items():
            if (parts := self.turns.get(case)) is None:
                return None
            if isinstance(parts, str):
                raise Refusal(parts)
            for part in parts:
                if "message" in part:
                    content = contents[at if part["message"] == "own" else 0]
                    text.append(_strip(content, part["left"], part["right"]))
                else:
                    text.extend(part.values())
        return "".join(text)


def _agree(template: Template, learnt: Learnt, roles: Roles, contents: Sequence[str]) -> bool:
    ours: str | None
    try:
        if (ours := learnt.render(roles, contents)) is None:
            return True
    except Refusal:
        ours = None
    try:
        return ours == template.render(list(map(say, roles, contents)))
    except Refusal:
        return ours is None


def _render_markers(template: Template, roles: Roles, left: str, right: str) -> list[str]:
    """The template's texts, with the number of a message between each two."""
    messages = [say(role, f"{left}\ufdd0{at}\ufdd0{right}") for at, role in enumerate(roles)]
    return MARKER.split(template.render(messages))


def _find_strips(bare: list[str], padded: list[str]) -> Iterator[tuple[str, str]]:
    """For each text of the template's, how the messages before and after it are stripped."""
    if bare[1::2] != padded[1::2]:
        raise Unlearnable("it depends on the white space around a message")
    for gap, found in zip(bare[::2], padded[::2], strict=True):
        for right, left in itertools.product(reversed(STRIPS), repeat=2):
            if found == RIGHT.rstrip(STRIPS[right]) + gap + LEFT.lstrip(STRIPS[left]):
                yield right, left
                break
        else:
            raise Unlearnable("it changes the white space around a message in a way of its own")


def _probe(template: Template, roles: Roles) -> Iterator[tuple[Case, list[Part]]]:
    """A turn reaches from the end of the one before to its words, or to the assistant's end."""
    bare = _render_markers(template, roles, "", "")
    strips = list(_find_strips(bare, _render_markers(template, roles, LEFT, RIGHT)))
    gaps, order, cases = bare[::2], list(map(int, bare[1::2])), _cases(roles)
    if [at for at in order if at in cases] != list(cases):
        raise Unlearnable("it moves, repeats or leaves out a message")
    turns: list[list[Part]] = [[]]
    for place, at in enumerate(order):
        strip = {"left": strips[place][1], "right": strips[place + 1][0]}
        turns[-1] += [{"text": gaps[place]}, {"message": "own" if at in cases else SYSTEM, **strip}]
        if roles[at] == ASSISTANT:
            turns[-1].append({"end": (end := template.end_of_turn(gaps[place + 1]))})
            gaps[place + 1] = gaps[place + 1][len(end) :]
        if at in cases and at < len(roles) - 1:
            turns.append([])
    turns[-1].append({"text": gaps[-1]})
    for case, parts in zip(cases.values(), turns, strict=True):
        if len(parts) > MOST_PARTS:
            raise Unlearnable("it repeats the system prompt in one turn")
        yield case, [part for part in parts if all(part.values())]


def _learn_turns(template: Template, orders: Sequence[Roles], refusals: dict[Roles, str]) -> Learnt:
    learnt = Learnt()
    for roles in orders:
        for case, parts in () if roles in refusals else _probe(template, roles):
            if learnt.turns.setdefault(case, parts) != parts:
                raise Unlearnable("the text around a turn depends on more than its neighbours")
    # A refusal is blamed on the first turn that stands in no accepted conversation.
    accepted = {
        case for roles in ANY_ORDERS if roles not in refusals for case in _cases(roles).values()
    }
    for roles, refusal in refusals.items():
        for case in _cases(roles).values():
            if case not in accepted:
                learnt.turns.setdefault(case, refusal)
                break
    return learnt


def _refusals(template: Template) -> dict[Roles, str]:
    found: dict[Roles, str] = {}
    for roles in dict.fromkeys([*USUAL_ORDERS, *ANY_ORDERS]):
        try:
            _render_markers(template, roles, "", "")
        except Refusal as refusal:
            found[roles] = str(refusal) or "it gives no reason"
    if found.keys() >= set(USUAL_ORDERS):
        raise Unlearnable(f"it refuses every plain conversation: {found[USER, ASSISTANT]}")
    return found


def _strings(template: Template) -> list[str]:
    """All that it may look for in a message."""
    values = [node.value for node in template.tree.find_all(jinja2.nodes.Const)]
    values += template.source["variables"].values()
    return sorted({value for value in values if isinstance(value, str) and value}, key=_by_size)


def _by_size(text: str) -> tuple[int, str]:
    return len(text), text


def _sought(template: Template) -> list[str]:
    """Those that it hands to a method or to `in`, and so may look for two at a time."""
    nodes = [each for call in template.tree.find_all(jinja2.nodes.Call) for each in call.args]
    for comparison in template.tree.find_all(jinja2.nodes.Compare):
        nodes += [comparison.expr] * (comparison.ops[0].op in ("in", "notin"))
    values = [node.value for node in nodes if isinstance(node, jinja2.nodes.Const)]
    return sorted({value for value in values if isinstance(value, str) and 0 < len(value) < 32})


def _learn_tests(template: Template, learnt: Learnt) -> None:
    orders = [_alternating(4, False), _alternating(3, True)]

    def matters(content: str) -> bool:
        return not all(_agree(template, learnt, it, [content] * len(it)) for it in orders)

    learnt.tests_blank = not all(
        _agree(template, learnt, roles, [blank if at == i else "x" for i in range(len(roles))])
        for roles in USUAL_ORDERS
        for at in range(len(roles))
        for blank in ("", " \n")
    )
    for text in _strings(template):
        if any(map(matters, (text, f"{text} x", f"x {text}", f"x {text} y"))):
            learnt.tested.append(text)
    for first, second in itertools.permutations(_sought(template), 2):
        if matters(f"{first} x {second}"):
            learnt.tested.append(first)


def _check(template: Template, learnt: Learnt) -> None:
    draw = random.Random(0)
    strings = [it for text in _strings(template) for it in (text, text.swapcase())]
    numbers = [node.value for node in template.tree.find_all(jinja2.nodes.Const)]
    beyond = 3 + max([40, *(number for number in numbers if type(number) is int)])

    def content() -> str:
        pools = [FRAGMENTS] * 9 + [strings or FRAGMENTS]
        return "".join(draw.choice(draw.choice(pools)) for _ in range(draw.choice([0, 1, 3, 9, 9])))

    def conversations() -> Iterator[tuple[Roles, list[str]]]:
        for system in (False, True):  # it may count messages or characters
            many, few = _alternating(min(beyond, 2000), system), _alternating(4, system)
            yield many, [f"Message {at}" for at in range(len(many))]
            yield few, ["x y" * min(beyond, 1 << 20)] * len(few)
        for _ in range(CHECKS):
            roles = list(_alternating(draw.randint(2, 9), draw.random() < 0.5))
            for _ in range(draw.choice([0, 0, 1, 2])):
                roles[draw.randrange(len(roles))] = draw.choice(ROLES)
            yield roles, [content() for _ in roles]

    for roles, contents in conversations():
        if not _agree(template, learnt, roles, contents):
            raise Unlearnable("what was learnt differs from Jinja on a random conversation")


def _learn(template: Template) -> Learnt:
    """For any order of roles if that works, and otherwise for those that alternate."""
    refusals = _refusals(template)

    def learn_from(orders: Sequence[Roles]) -> Learnt:
        learnt = _learn_turns(template, orders, refusals)
        _learn_tests(template, learnt)
        _check(template, learnt)
        return learnt

    try:
        return learn_from(list(dict.fromkeys([*USUAL_ORDERS, *ANY_ORDERS])))
    except (Unlearnable, Refusal):
        return learn_from(USUAL_ORDERS)


@functools.lru_cache(maxsize=16)
def learn(source: bytes) -> str:
    template, learnt, failure = template_of(source), Learnt(), None
    try:
        learnt = _learn(template)
    except Unlearnable as reason:
        failure = str(reason)
    except Refusal:
        failure = "what it refuses depends on the white space around a message"
    head: dict[str, Any] = {
        "format": "feedline chat",
        "version": 1,
        "source": template.source,
        "failure": failure,
        "tested": learnt.tested,
        "tests_blank": learnt.tests_blank,
    }
    turns = [
        {**case._asdict(), "refusal" if isinstance(parts, str) else "parts": parts}
        for case, parts in learnt.turns.items()
    ]
    write = functools.partial(json.dumps, ensure_ascii=False)
    members = "".join(f"  {write(name)}: {write(value)},\n" for name, value in head.items())
    lines = ",".join(f"\n    {write(turn)}" for turn in turns)
    return f'{{\n{members}  "turns": [{lines}\n  ]\n}}\n'
