"""Which things a phrase fits, and at what cost."""

from collections import defaultdict

from guests.grounding import vocabulary as english
from guests.grounding.phrases import Phrase
from guests.grounding.things import Entry, Thing
from guests.grounding.words import (
    INFERRED,
    PART,
    REMOTE,
    Words,
    pieces,
    run_together,
    singular,
    words_of,
)

Costs = dict[Thing, float]

# Between the cells of a row: "the row where Status is Failed and Owner is Ana".
JOINING = {"is", "and", "has", "number", "no", "id"}
MAX_TEXT_WORDS = 12


class Index:
    def __init__(self, things: list[Thing], *, speaks_of_browser: bool) -> None:
        self.things = things
        self.speaks_of_browser = speaks_of_browser
        self.in_entries = {m for t in things if isinstance(t, Entry) for m in t.members}
        self.by_word: defaultdict[str, set[Thing]] = defaultdict(set)
        for thing in things:
            names = [name.words for name in thing.names]
            if isinstance(thing, Entry):
                names += [name.words for text in thing.texts for name in text.names]
            for words in filter(None, [*names, thing.column]):
                for key in {run_together(words)}.union(*map(pieces, words)):
                    self.by_word[singular(key)].add(thing)

    def fitting(self, phrase: Phrase) -> Costs:
        keys = [singular(key) for key in (*phrase.words, run_together(phrase.words))]
        pool = set().union(*(self.by_word[key] for key in keys)) if phrase.words else self.things
        costs = ((thing, self.cost(thing, phrase)) for thing in pool)
        return {thing: cost + phrase.cost for thing, cost in costs if cost is not None}

    def cost(self, thing: Thing, phrase: Phrase) -> float | None:
        if contradicts(phrase, thing):
            return None
        if not phrase.words and isinstance(thing, Entry):
            return None
        cost = name_cost(thing, phrase) if phrase.words else 0
        if cost is None:
            return None
        if thing.is_browser_part:
            is_plain = (phrase.words and cost < PART) or (phrase.kinds and thing.kind == "tab")
            cost += PART + INFERRED * ("disabled" in thing.states)
            return cost if is_plain or self.speaks_of_browser else None
        return cost + kind_cost(thing, phrase)


def contradicts(phrase: Phrase, thing: Thing) -> bool:
    if phrase.kinds and thing.kind not in phrase.kinds and not thing.also & phrase.kinds:
        return True
    if phrase.within and not any({a.kind, *a.also} & phrase.within for a in thing.ancestors()):
        return True
    return any(bool(thing.states & states) != wanted for states, wanted in phrase.states)


def kind_cost(thing: Thing, phrase: Phrase) -> float:
    """A thing that only resembles what was said yields to one that is just that."""
    if not phrase.kinds:
        is_whole_screen = thing.kind in ("window", "page")
        return REMOTE if is_whole_screen else 0
    resembles = thing.kind in ("block", "line") or thing.kind not in phrase.kinds
    is_a_stand_in = thing.kind == "item" and "link" not in phrase.kinds and "row" in phrase.kinds
    return INFERRED if (resembles or is_a_stand_in) and not phrase.words else 0


def name_cost(thing: Thing, phrase: Phrase) -> float | None:
    said = phrase.words
    costs = [name.fit(said) for name in thing.names]
    if thing.is_control and has_both_names(thing, said):
        costs.append(2 * INFERRED)
    # "the courier notes field" is the one for "Notes for the courier".
    if phrase.kinds and thing.kind in english.FIELDS and is_reworded(thing, said):
        costs.append(REMOTE)
    if thing.column and not isinstance(thing, Entry):
        costs.append(column_cost(thing, phrase))
    if thing.kind in english.HOLDERS and not thing.is_control:
        costs.append(holder_cost(thing, phrase))
    cost = min((cost for cost in costs if cost is not None), default=None)
    if cost is None or cost < PART:
        return cost
    if phrase.number or phrase.side:
        # "the last page button" is not the last of "First page" and "Next page".
        own = {word for name in thing.names[:1] for word in name.words}
        return None if thing.is_control and own & english.DIRECTIONS - set(said) else cost
    is_prose = thing.is_text and len(thing.names[0].words) > MAX_TEXT_WORDS
    return None if is_prose and not phrase.kinds and len(said) < 3 else cost


def is_called(thing: Thing, words: Words) -> bool:
    return any(name._replace(part_cost=None).fit(words) is not None for name in thing.names)


def has_both_names(thing: Thing, said: Words) -> bool:
    """As in "the Close (X) button"."""
    cuts = range(1, len(said))
    return any(is_called(thing, said[:cut]) and is_called(thing, said[cut:]) for cut in cuts)


def is_reworded(thing: Thing, said: Words) -> bool:
    return len(said) == 2 and any(
        name.part_cost is not None and name.has_part(said[::-1]) and len(name.words) > 2
        for name in thing.names
    )


def column_cost(thing: Thing, phrase: Phrase) -> float | None:
    """A cell, or a field in one, is also called by its column: "the Price cell"."""
    if phrase.kinds and thing.kind in english.FIELDS | english.CHOICES | {"cell", "toggle"}:
        return INFERRED if phrase.words == thing.column else None
    return None


def holder_cost(thing: Thing, phrase: Phrase) -> float | None:
    said = phrase.words
    loosely = tuple(map(singular, said))
    costs = [n.cost + PART for n in thing.names if tuple(map(singular, n.words)) == loosely]
    if phrase.kinds:
        # "the cookie banner" is the one that speaks of cookies.
        names = (name._replace(words=tuple(map(singular, name.words))) for name in thing.names)
        costs += [cost + PART for name in names if (cost := name.fit(loosely)) is not None]
    # "the Pro plan card" and "the row for order 1042" say what the thing is, besides its name.
    for subject, rest in ((said[0], said[1:]), (said[-1], said[:-1])):
        if subject in english.SUBJECTS and rest and not names_another(thing, subject, rest):
            costs += [
                cost + INFERRED for name in thing.names if (cost := name.fit(rest)) is not None
            ]
    if isinstance(thing, Entry) and is_told_by_cells(thing, said):
        costs.append(2 * INFERRED)
    return min(costs, default=None)


def names_another(thing: Thing, subject: str, rest: Words) -> bool:
    """Invoice 1042 is not order 1042."""
    tables = [above for above in thing.ancestors() if above.kind == "table" and rest[0].isdigit()]
    titles = [singular(word) for table in tables for word in words_of(table.title)]
    fitted = [
        (*name.words, *text.column, *titles)
        for text in (thing.texts if isinstance(thing, Entry) else [thing])
        for name in text.names
        if name.fit(rest) is not None
    ]
    return all(subject not in words and english.SUBJECTS & {*words} - {*rest} for words in fitted)


def is_told_by_cells(entry: Entry, said: Words) -> bool:
    """Whether the words are whole cells of a row, each perhaps with its column's heading.

    Parts of cells do not add up: Ana Ruiz and Ben Cole make no Ana Cole.
    """
    left = set(said) - JOINING
    whole = [
        (name.words, text.column)
        for text in entry.texts
        for name in text.names
        if set(name.words) <= set(said)
    ]
    told = {word for words, column in whole for word in (*words, *column)}
    return len(left) > 1 and bool(whole) and left <= told
