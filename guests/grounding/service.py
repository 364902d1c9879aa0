"""The grounding service: the tree, then the picture."""

import functools
from collections.abc import Callable

from PIL import Image

from guests.agent.desktop.boxes import Box
from guests.grounding import matcher, vision
from guests.grounding.colours import has_colour
from guests.grounding.controls import Control, Grounding, Purpose
from guests.grounding.readings import UNSEEN
from guests.grounding.vocabulary import COLOURS

MAX_LISTED = 12


def ground(
    target: str,
    controls: list[Control],
    screen: Image.Image,
    ask: vision.Ask,
    purpose: Purpose = Purpose.CLICK,
) -> Grounding:
    whole = Box(0, 0, *screen.size)
    controls = [c.model_copy(update=c.box.clipped(whole)._asdict()) for c in controls]
    return conclude(target, matcher.match(target, controls, purpose), controls, lambda: screen, ask)


def conclude(
    target: str,
    match: matcher.Match,
    controls: list[Control],
    screen: Callable[[], Image.Image],
    ask: vision.Ask,
) -> Grounding:
    """`screen` is called only if the tree does not settle the matter."""
    screen = functools.cache(screen)
    if settled := from_tree(match, screen):
        return settled
    result = vision.look(target, screen(), ask)
    if not result.found and (seen := matcher.in_view(controls, target, MAX_LISTED)):
        result.reason += f" In view: {'; '.join(seen)}."
    return result


def from_tree(match: matcher.Match, screen: Callable[[], Image.Image]) -> Grounding | None:
    if len(match.targets) > 1 and not match.looks:
        listed = [matcher.describe(thing) for thing in match.targets[:MAX_LISTED]]
        return refusal(
            f"{len(match.targets)} controls fit: {'; '.join(listed)}. "
            "Say which, by its section, row, order or position."
        )
    if len(match.targets) != 1 or UNSEEN in match.looks:
        return None
    [thing] = match.targets
    if not all(has_colour(screen(), thing.box, word) for word in COLOURS.intersection(match.looks)):
        return None
    if "disabled" in thing.states and thing.is_control:
        return refusal(f"Only the {matcher.describe(thing)} fits.")
    x, y = thing.box.centre
    return Grounding(found=True, x=x, y=y, method="tree")


def refusal(reason: str) -> Grounding:
    return Grounding(found=False, method="tree", reason=reason)
