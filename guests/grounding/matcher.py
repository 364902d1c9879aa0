"""The first step of grounding: which controls of the accessibility tree a sentence means."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field

from guests.grounding import vocabulary as english
from guests.grounding.controls import Control, Purpose
from guests.grounding.fitting import Index
from guests.grounding.outline import outline
from guests.grounding.readings import UNSEEN, Reader, Reading, Tokens, TooInvolved, is_best
from guests.grounding.things import Entry, Thing
from guests.grounding.words import PART, Token, Words, tokens_of

MAX_SENTENCE_WORDS = 32
BROWSER_WORDS = {"browser", "chromium", "chrome", "toolbar"}
CLICKABLE = english.CONTROLS | english.TEXTS | {"icon", "item"}


@dataclass
class Match:
    # One, if the sentence is clear.
    targets: list[Thing] = field(default_factory=list)
    # All that the choice was made among. If one of them proves covered, it must be made again.
    rivals: list[Thing] = field(default_factory=list)
    # Words that only a picture can bear out.
    looks: Words = ()


def match(sentence: str, controls: list[Control], purpose: Purpose = Purpose.CLICK) -> Match:
    tokens = tokens_of(sentence)
    if not 0 < len(tokens) <= MAX_SENTENCE_WORDS:
        return Match()
    speaks_of_browser = any(token.word in BROWSER_WORDS for token in tokens)
    reader = Reader(Index(outline(controls), speaks_of_browser=speaks_of_browser))
    try:
        readings = [for_purpose(r, purpose) for f in forms(tuple(tokens)) for r in reader.read(f)]
    except TooInvolved:
        return Match()
    choices = [(reading, reading.chosen()) for reading in readings]
    lowest = min((cost for _, chosen in choices for cost in chosen.values()), default=0)
    best = [(r, t) for r, chosen in choices for t, cost in chosen.items() if is_best(cost, lowest)]
    targets = list(dict.fromkeys(spot(thing, purpose) for _, thing in best))
    # While a menu is open, a click anywhere else would only close it.
    targets = [target for target in targets if "floating" in target.states] or targets
    rivals = [thing for reading in {id(r): r for r, _ in best}.values() for thing in reading.pool]
    looks = tuple(word for reading, _ in best for word in reading.phrase.looks)
    unnamed = {thing.surface for r, thing in best if thing.is_control and not r.phrase.words}
    if any(map(has_canvas, unnamed)):
        # "the button" may as well be one that is drawn, of which the tree knows nothing.
        looks += (UNSEEN,)
    return Match(targets, list(dict.fromkeys([*targets, *rivals])), looks)


def has_canvas(page: Thing) -> bool:
    return any(thing.control and thing.control.role == "canvas" for thing in page.members)


def forms(tokens: Tokens) -> Iterator[Tokens]:
    """The sentence, and the same without "click on", or with "In the dialog," moved to its end."""
    yield tokens
    words = [token.word for token in tokens]
    if words[0] in english.VERBS and not tokens[0].is_quoted:
        rest = tokens[2:] if words[1:2] == ["on"] else tokens[1:]
        # "Select all" is a name. "Select the first row" is not.
        if rest and (words[0] in ("click", "press", "tap") or rest[0].word == "the"):
            yield rest
    if "," in words[1:-1] and (words[0],) in english.RELATIONS:
        comma = words.index(",")
        for form in forms((Token(words[comma + 1]), *tokens[comma + 2 :])):
            yield (*form, *tokens[:comma])


def for_purpose(reading: Reading, purpose: Purpose) -> Reading:
    """Keep what can be acted on. Where no role was said, a control comes before a mere text."""
    costs = {}
    for thing, cost in reading.costs.items():
        target = spot(thing, purpose)
        if "covered" in target.states or (
            purpose != Purpose.POINT and target.kind not in CLICKABLE
        ):
            continue
        if not reading.phrase.kinds:
            is_likely = (
                target.kind in english.FIELDS if purpose == Purpose.TYPE else thing.is_control
            )
            if thing.kind not in CLICKABLE or isinstance(thing, Entry):
                cost += 2 * PART
            elif not is_likely:
                if thing.kind in ("text", "heading") and cost >= PART:
                    continue
                cost += PART + (purpose == Purpose.TYPE)
        elif thing is not target and thing.kind not in english.ITEMS:
            if not (reading.phrase.words or reading.phrase.number or isinstance(thing, Entry)):
                continue
            cost += 2 * PART
        costs[thing] = cost
    return Reading(costs, reading.phrase, reading.frame, reading.towards)


def spot(thing: Thing, purpose: Purpose) -> Thing:
    """What to aim at. A row or a card is taken by its first text, clear of its buttons."""
    thing = thing.base
    is_card = thing.kind in english.ITEMS or (
        purpose != Purpose.POINT and thing.kind in english.CARDS
    )
    if not (is_card or thing.kind == "cell") or not thing.children:
        return thing
    leaves = [part for part in thing.walk() if not part.children]
    if len(leaves) == 1:
        return leaves[0]
    fallback = Thing("block", thing.box, parent=thing.parent)
    return next((leaf for leaf in leaves if leaf.is_text), fallback)


def describe(thing: Thing, controls_around: bool = True) -> str:
    """A control in the words that would tell it from its twins."""
    text = f'{thing.kind} "{shortened(thing.title)}"' if thing.title else f"unnamed {thing.kind}"
    if "disabled" in thing.states:
        text = f"disabled {text}"
    for above in thing.ancestors() if controls_around else ():
        title = above.title or (above.first_leaf.title if above.first_leaf.is_text else "")
        if title and title != thing.title and (above.title or above.kind in english.CARDS):
            kind = {"block": "card", "line": "row"}.get(above.kind, above.kind)
            return f'{text} in the {kind} "{shortened(title)}"'
    return text


def shortened(title: str) -> str:
    # At a word's end, so that no part of a secret escapes its mask.
    return textwrap.shorten(title, 60, placeholder="…")


def in_view(controls: list[Control], sentence: str, count: int) -> list[str]:
    """Some controls to tell the model of, those that share a word with its sentence first."""
    said = {token.word for token in tokens_of(sentence)}
    things = [
        t for t in outline(controls) if t.is_control and t.title and "covered" not in t.states
    ]
    things.sort(key=lambda t: (not said.intersection(t.names[0].words), t.is_browser_part))
    return list(dict.fromkeys(describe(thing, controls_around=False) for thing in things))[:count]
