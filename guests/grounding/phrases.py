"""The ways to read a phrase that has no preposition, such as "the second blue Save button".

Any word may be grammar or a part of a name ("Last page", "New tab"), so every way is offered, and
the screen decides.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from guests.grounding import vocabulary as english
from guests.grounding.vocabulary import Kinds, Side
from guests.grounding.words import INFERRED, PART, Token, Words, significant

T = TypeVar("T")
Tokens = Sequence[Token]

# Reading a word as grammar costs a little, so that a name which has that word comes first.
GRAMMAR = 0.1
BARS = english.kinds("toolbar navigation footer banner sidebar menubar dialog")


@dataclass(frozen=True)
class Phrase:
    words: Words = ()
    kinds: Kinds | None = None
    # The holder in "the Save toolbar button".
    within: Kinds | None = None
    # Counted from 1, or back from -1.
    number: int | None = None
    side: Side | None = None
    states: tuple[tuple[Kinds, bool], ...] = ()
    looks: Words = ()
    cost: float = 0


def words_in(tokens: Tokens) -> Words:
    return significant([token.word for token in tokens])


def starts(tokens: Tokens, table: dict[Words, T]) -> Iterator[tuple[T, Tokens]]:
    """Each entry of a table that the tokens start with, and the tokens after it."""
    said: Words = ()
    for index, token in enumerate(tokens):
        if token.is_literal or len(said) == english.MAX_PHRASE:
            return
        if token.word != "the":
            said += (token.word,)
            if said in table:
                yield table[said], tokens[index + 1 :]


def ending_roles(tokens: Tokens) -> Iterator[tuple[Kinds, Tokens]]:
    for length in range(1, min(len(tokens), english.MAX_PHRASE) + 1):
        end = tokens[-length:]
        kinds = english.ROLES.get(tuple(token.word for token in end))
        if kinds and not any(token.is_quoted for token in end):
            yield kinds, tokens[:-length]


def phrases(tokens: Tokens) -> Iterator[Phrase]:
    while tokens and tokens[0].word in ("the", "a", "an", "its") and not tokens[0].is_literal:
        tokens = tokens[1:]
    for phrase, rest in with_modifiers(Phrase(), tokens):
        yield from with_role(phrase, rest)


def with_modifiers(phrase: Phrase, tokens: Tokens) -> Iterator[tuple[Phrase, Tokens]]:
    yield phrase, tokens
    if len(tokens) < 2 or tokens[0].is_literal or tokens[1].word == "name":
        return
    word, phrase = tokens[0].word, replace(phrase, cost=phrase.cost + GRAMMAR)
    further = [
        (replace(phrase, states=(*phrase.states, state)), rest)
        for state, rest in starts(tokens, english.STATES)
    ]
    if word in english.LOOKS:
        further.append((replace(phrase, looks=(*phrase.looks, word)), tokens[1:]))
    if phrase.number is None and phrase.side is None:
        if word in english.ORDINALS:
            further.append((replace(phrase, number=english.ORDINALS[word]), tokens[1:]))
        further += [
            (replace(phrase, number=n), rest) for n, rest in starts(tokens, english.FROM_THE_END)
        ]
        further += [
            (replace(phrase, side=side), rest) for side, rest in starts(tokens, english.SIDES)
        ]
    for modified, rest in further:
        yield from with_modifiers(modified, rest)


def is_vague(tokens: Tokens) -> bool:
    """Any card may be "the account", so such a word picks out nothing by itself."""
    return tokens[0].word in english.SUBJECTS | english.TOPICS


def with_role(phrase: Phrase, tokens: Tokens) -> Iterator[Phrase]:
    if words := words_in(tokens):
        yield replace(phrase, words=words)
    for kinds, before in ending_roles(tokens):
        # "the Menu" is a name, though "the Save Button" is not.
        # Files cannot be counted, since nothing tells them from the folders among them.
        is_counted = phrase.number and tokens[0].word not in ("file", "folder")
        if before or (not tokens[0].is_literal and (is_counted or not is_vague(tokens))):
            yield replace(
                phrase,
                kinds=kinds,
                words=words_in(before),
                cost=phrase.cost + GRAMMAR * (not before),
            )
        for within, name in ending_roles(before):
            if within & BARS and not before[-1].is_literal:
                cost = phrase.cost + INFERRED
                yield replace(
                    phrase, kinds=kinds, within=within & BARS, words=words_in(name), cost=cost
                )
    for kinds, after in starts(tokens, english.ROLES):
        named = replace(phrase, kinds=kinds, cost=phrase.cost + GRAMMAR)
        rests = [rest for _, rest in starts(after, english.NAMING)]
        if is_vague(tokens) and after and after[0].word == "from":
            rests.append(after[1:])  # "the email from Ana"
        for rest in rests if is_vague(tokens) else [after, *rests]:
            if words := words_in(rest):
                yield replace(named, words=words)
            for role, name in ending_roles(rest):
                # "the link to the Pricing page", "the field beside the City label"
                if role & {"page", "text", "icon"} and name and rest is not after:
                    yield replace(named, words=words_in(name))
        is_numbered = len(after) == 1 and tokens[0].word in ("row", "column")
        if is_numbered and (number := english.ORDINALS.get(f"{after[0].word}th")):
            yield replace(named, number=number, cost=named.cost + INFERRED)
    for index, token in enumerate(tokens[2:-1], 2):
        # "the Delete button for Alice", where the button is named "Delete Alice".
        if token.word == "for":
            for kinds, before in ending_roles(tokens[:index]):
                words = words_in([*before, *tokens[index + 1 :]])
                yield replace(phrase, kinds=kinds, words=words, cost=phrase.cost + PART)
