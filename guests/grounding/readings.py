"""Read a sentence against the screen.

A sentence is split at every word that may be a preposition, in every grouping. A reading survives
only if each of its words is borne out by the screen, so an unknown or contrary word ends it.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from guests.grounding import places
from guests.grounding import vocabulary as english
from guests.grounding.fitting import Costs, Index, is_called
from guests.grounding.phrases import GRAMMAR, Phrase, ending_roles, phrases, starts, words_in
from guests.grounding.things import Entry, Thing
from guests.grounding.vocabulary import FIELDS, HOLDERS, Side
from guests.grounding.words import BREAKS, PART, Token, Words

Tokens = tuple[Token, ...]
Filter = Callable[[Thing], bool]

# Two names with nothing between them, as in "the Shipping Edit button".
COMPOUND = 1.25
MAX_READINGS = 24
# How many things may be weighed for one sentence, which bounds the time that it takes.
MAX_EFFORT = 150_000
# Among looks, something that only the vision model can judge.
UNSEEN = "unseen"


@dataclass(frozen=True)
class Reading:
    """The things that fit so far. Order and position choose among them once the phrase is whole."""

    costs: Costs
    phrase: Phrase
    # What the position is within.
    frame: Thing | None = None
    # The anchors and the direction in which the nearest is wanted.
    towards: tuple[tuple[Thing, ...], str] | None = None

    def keeping(self, keep: Filter, cost: float = 0, looks: Words = ()) -> "Reading":
        costs = {thing: own + cost for thing, own in self.costs.items() if keep(thing)}
        return replace(
            self, costs=costs, phrase=replace(self.phrase, looks=self.phrase.looks + looks)
        )

    @property
    def pool(self) -> list[Thing]:
        """The best fits, in reading order."""
        lowest = min(self.costs.values(), default=0)
        best = [t for t, cost in self.costs.items() if self.towards or is_best(cost, lowest)]
        if self.phrase.words:
            best = innermost(best)
        elif self.phrase.number or self.phrase.side:
            best = outside_items(best)
        return sorted(best, key=lambda thing: thing.order)

    def chosen(self) -> Costs:
        things, phrase = self.pool, self.phrase
        if not things:
            return {}
        if phrase.number:
            is_backwards = self.towards and self.towards[1] in ("left", "above", "before")
            number = -phrase.number if is_backwards and not phrase.side else phrase.number
            things = places.counted(things, number, phrase.side)
        elif phrase.side:
            things = places.placed(things, phrase.side, self.frame)
            if not phrase.words and not self.frame and all(phrase.side):
                # With nothing else to go on, a corner means the very corner.
                things = [thing for thing in things if places.is_in_corner(thing, phrase.side)]
        elif self.towards:
            anchors, relation = self.towards
            things = [t for anchor in anchors for t in places.nearest(anchor, things, relation)]
        return {thing: self.costs[thing] for thing in things}


def is_best(cost: float, lowest: float) -> bool:
    return math.isclose(cost, lowest)


def innermost(things: list[Thing]) -> list[Thing]:
    """Of a cell and the link in it, or a section and its subsection, the inner one is meant."""
    outer = {above for thing in things for above in thing.ancestors() if not above.is_control}
    return [thing for thing in things if thing.base not in outer]


def outside_items(things: list[Thing]) -> list[Thing]:
    """In "the second entry", a row counts once, and not again for each of its cells."""
    items = {thing for thing in things if thing.kind in english.ITEMS}
    return [t for t in things if t in items or items.isdisjoint(t.ancestors())]


def is_holder(thing: Thing) -> bool:
    return thing.kind in HOLDERS and bool(thing.members)


class TooInvolved(Exception):
    pass


class Reader:
    def __init__(self, index: Index) -> None:
        self.index = index
        self.effort = 0
        self.read = functools.cache(self._read)
        self.simple = functools.cache(self._simple)

    def weigh(self, count: int) -> None:
        self.effort += count + 10
        if self.effort > MAX_EFFORT:
            raise TooInvolved

    def _read(self, tokens: Tokens) -> list[Reading]:
        found = [*self.simple(tokens), *self.compounds(tokens)]
        for cut in range(1, len(tokens) - 1):
            for relation, rest in relations_at(tokens[cut:]):
                for head in self.read(tokens[:cut]):
                    found += self.related(without_fragments(head), relation, rest)
            for side, rest in sides_at(tokens[cut:]):
                for head in self.read(tokens[:cut]):
                    found += self.positioned(head, side, rest, is_from=tokens[cut].word == "from")
        distinct: list[Reading] = []
        for reading in sorted((r for r in found if r.costs), key=lambda r: min(r.costs.values())):
            if reading not in distinct:
                distinct.append(reading)
        return distinct[:MAX_READINGS]

    def _simple(self, tokens: Tokens) -> list[Reading]:
        readings = (Reading(self.index.fitting(phrase), phrase) for phrase in phrases(tokens))
        found = [reading for reading in readings if reading.costs]
        self.weigh(sum(len(reading.costs) for reading in found))
        return found

    def objects(self, tokens: Tokens, keep: Filter) -> tuple[list[Thing], float, Words]:
        """What a phrase after a preposition means: its best fits, their cost, and unseen looks."""
        self.weigh(sum(len(reading.costs) for reading in self.read(tokens)))
        choices = [(r.keeping(keep).chosen(), r.phrase.looks) for r in self.read(tokens)]
        lowest = min((cost for chosen, _ in choices for cost in chosen.values()), default=0)
        best = {
            t: looks for chosen, looks in choices for t, c in chosen.items() if is_best(c, lowest)
        }
        said = {word for looks in best.values() for word in looks}
        needs_picture = said & english.COLOURS or (said and len(best) > 1)
        return list(best), lowest, (UNSEEN,) if needs_picture else ()

    def within(self, head: Reading, tokens: Tokens, keep: Filter, cost: float = 0) -> Reading:
        holders, own_cost, looks = self.objects(tokens, lambda t: is_holder(t) and keep(t))
        members = set().union(*(holder.members for holder in holders))
        return head.keeping(lambda thing: thing.base in members, cost + own_cost, looks)

    def compounds(self, tokens: Tokens) -> Iterator[Reading]:
        """Read "the billing City field", "Ana's checkbox" and "the Delete Ana button"."""
        for cut in range(1, len(tokens)):
            is_owned = tokens[cut - 1].is_possessive
            if tokens[cut].is_quoted and tokens[cut - 1].is_quoted:
                continue
            for head in self.simple(tokens[cut:]):
                fits = functools.partial(may_head_compound, head, is_owned)
                if (kept := head.keeping(fits)).costs:
                    yield self.within(kept, tokens[:cut], is_named_part(is_owned), COMPOUND)
            for _, holder in ending_roles(tokens[cut:]):
                role = tokens[cut + len(holder) :]
                for head in self.simple((*tokens[:cut], *role)) if holder else ():
                    whole = [thing for thing, cost in head.costs.items() if cost < PART]
                    # A choice is often named with its group: "the Express delivery option".
                    named = {thing for thing in head.costs if thing.kind == "radio"}
                    named.update(whole if len(whole) > 1 else ())
                    if head.phrase.words and head.phrase.kinds and named:
                        kept = head.keeping(named.__contains__)
                        yield self.within(kept, tuple(holder), is_named_part(False), COMPOUND)

    def related(self, head: Reading, relation: str, tokens: Tokens) -> Iterator[Reading]:
        self.weigh(len(head.costs))
        if relation == "called":
            if (said := words_in(tokens)) and head.phrase.kinds:
                kept = head.keeping(lambda thing: is_called(thing, said), 2 * GRAMMAR)
                yield replace(kept, phrase=replace(kept.phrase, words=kept.phrase.words or said))
            return
        if relation == "between":
            yield from self.between(head, tokens)
            return
        if relation == "closing":
            head = head.keeping(lambda thing: any(is_called(thing, w) for w in english.CLOSING))
            relation = "in"
        if relation == "in":
            yield self.within(head, tokens, lambda thing: True)
            if [token.word for token in tokens] in (["the", "screen"], ["screen"]):
                yield head
        if relation == "for":
            yield self.within(head, tokens, is_named_part(False))
        if relation == "outside" and (inside := self.within(head, tokens, is_holder).costs):
            yield head.keeping(lambda thing: thing not in inside)
        if relation in ("in", "for", "with"):
            entries, cost, looks = self.objects(tokens, lambda thing: isinstance(thing, Entry))
            bases = {entry.base for entry in entries}
            kept = head.keeping(lambda thing: thing.base in bases, cost, looks)
            same = {entry.base: entry for entry in entries}
            yield replace(kept, costs={same[t.base]: c for t, c in kept.costs.items()})
        elif relation != "outside":
            yield from self.near(head, relation, tokens)

    def between(self, head: Reading, tokens: Tokens) -> Iterator[Reading]:
        for cut in (n for n, token in enumerate(tokens[1:-1], 1) if token.word == "and"):
            (firsts, cost, looks), (lasts, more_cost, more_looks) = (
                self.objects(part, lambda thing: not isinstance(thing, Entry))
                for part in (tokens[:cut], tokens[cut + 1 :])
            )
            self.weigh(len(firsts) * len(lasts) * len(head.costs))
            inner = {
                thing
                for ends in itertools.product(firsts, lasts)
                for thing in head.costs
                if places.is_between(thing, *ends)
            }
            yield head.keeping(inner.__contains__, cost + more_cost, looks + more_looks)

    def near(self, head: Reading, relation: str, tokens: Tokens) -> Iterator[Reading]:
        if relation == "beside":
            entries, _, _ = self.objects(tokens, lambda thing: isinstance(thing, Entry))
            if entries:
                yield self.within(head, tokens, entries.__contains__)
        anchors, cost, looks = self.objects(tokens, lambda thing: not isinstance(thing, Entry))
        self.weigh(len(anchors) * len(head.costs))
        cost += 4 * GRAMMAR
        headings = [anchor for anchor in anchors if anchor.heads]
        if relation in ("below", "after") and headings:
            # What lies under a heading ends where its section does.
            members = set().union(*(heading.heads.members for heading in headings if heading.heads))
            yield head.keeping(lambda thing: thing.base in members, cost, looks)
        elif relation == "beside":
            others = [thing for thing in head.costs if thing not in anchors]
            for_text = [thing for thing in others if thing not in self.index.in_entries]
            near = {t for a in anchors for t in places.beside(a, for_text if a.is_text else others)}
            yield head.keeping(near.__contains__, cost, looks)
        elif not head.towards:
            ahead = {t for a in anchors for t in places.towards(a, list(head.costs), relation)}
            kept = head.keeping(ahead.__contains__, cost, looks)
            yield replace(kept, towards=(tuple(anchors), relation))

    def positioned(
        self, head: Reading, side: Side, tokens: Tokens, *, is_from: bool
    ) -> Iterator[Reading]:
        """Read "at the top", "on the left of the dialog" and "second from the right"."""
        if head.phrase.side or (is_from and not head.phrase.number):
            return
        if head.phrase.number and not is_from:
            head = head.keeping(lambda thing: places.is_at(thing, side, None))
        else:
            head = replace(head, phrase=replace(head.phrase, side=side))
        self.weigh(len(head.costs))
        head = head.keeping(lambda thing: True, GRAMMAR)
        if not tokens:
            yield head
        elif tokens[0].word == "of" and len(tokens) > 1:
            holders = innermost(self.objects(tokens[1:], is_holder)[0])
            framed = replace(head, frame=holders[0] if len(holders) == 1 else None)
            yield from self.related(framed, "in", tokens[1:])


def without_fragments(head: Reading) -> Reading:
    """In "Turn on alerts", "Turn" is no control, though "Turn off" is one in the Alerts section."""
    phrase = head.phrase
    return head.keeping(lambda thing: bool(phrase.kinds) or is_called(thing, phrase.words))


def may_head_compound(head: Reading, is_owned: bool, thing: Thing) -> bool:
    """Part of a name will not do: "Delete draft" is not "Save draft" in a "Delete?" dialog."""
    if is_owned:
        return True
    if not head.phrase.words:
        return thing.kind in FIELDS | english.CHOICES and not (thing.control and thing.control.name)
    return thing.is_control and (head.costs[thing] < PART or thing.kind in FIELDS)


def is_named_part(is_owned: bool) -> Filter:
    """A window's title says too little about any one control, unless it is "the browser's"."""
    return lambda thing: is_owned or thing.kind not in ("window", "page")


def relations_at(tokens: Tokens) -> Iterator[tuple[str, Tokens]]:
    if tokens[0].word in BREAKS and not tokens[0].is_quoted:
        yield "in", tokens[1:]
    for relation, rest in starts(without_links(tokens), english.RELATIONS):
        # "and" joins places, as in "the Sales row and the Write column", and nothing else.
        if rest and (tokens[0].word != "and" or rest[-1].word in ("row", "column")):
            yield relation, tuple(rest)


def sides_at(tokens: Tokens) -> Iterator[tuple[Side, Tokens]]:
    is_aside = tokens[0].word in BREAKS
    tokens = without_links(tokens)
    if tokens and tokens[0].word in ("at", "on", "in", "near", "from", "to", "towards"):
        is_outside, tokens = tokens[0].word == "to", tokens[1:]
    elif is_aside:
        is_outside = False
    else:
        return
    is_along_a_row = any(token.word in ("row", "line") for token in tokens)
    for side, rest in starts(tokens, english.ROW_SIDES if is_along_a_row else english.SIDES):
        if rest and rest[0].word in ("corner", "side", "edge", "half", "part"):
            rest = rest[1:]
        if not (is_outside and rest):
            yield side, tuple(rest)


def without_links(tokens: Tokens) -> Tokens:
    while tokens and tokens[0].word in english.LINKING | BREAKS and not tokens[0].is_literal:
        tokens = tokens[1:]
    return tokens
