"""Find on the live screen what a sentence describes."""

from dataclasses import dataclass
from functools import cached_property

from django.conf import settings
from pydantic import BaseModel, Field

from guests.agent.desktop.boxes import Box, Point
from guests.desktop import agent
from guests.errors import GuestError
from guests.grounding import matcher, remote, service
from guests.grounding.controls import Controls, Grounding, Purpose
from guests.grounding.pictures import open_png
from guests.grounding.things import Thing
from guests.grounding.vision import Ask
from guests.models import Guest
from policy.plumbing.waiting import Check

# Each costs the page a round trip.
MAX_HIT_TESTS = 60
# Among so few, a control whose middle is covered is tried at its edges too.
FEW_RIVALS = 6
# The side of the box that stands for a control which can be reached at one point only.
SPOT_PIXELS = 6


class Window(BaseModel):
    id: int
    box: Box
    title: str
    is_browser: bool
    is_active: bool


class Tree(BaseModel):
    controls: Controls
    windows: list[Window] = Field(description="From the back to the front.")
    too_large: str = Field(description="The title of a front window that could not be read.")


class Probe(BaseModel):
    """A web page's control, and where to try whether a click would reach it."""

    page: str
    control: str
    points: list[Point]
    drawn: Box | None


class Aim(BaseModel):
    point: Point
    # The agent acts only if these are still at the point.
    window: Window | None
    probe: Probe | None


@dataclass
class Finder:
    """One look at the screen. It serves for both ends of a drag."""

    guest: Guest
    check: Check
    ask: Ask

    @cached_property
    def tree(self) -> Tree:
        return agent.ask(self.guest, self.check, "controls", Tree)

    @cached_property
    def png(self) -> bytes:
        return agent.screenshot(self.guest, self.check, settle=False)

    def find(self, target: str, purpose: Purpose) -> Aim:
        match = self.match_uncovered(target, purpose)
        found = self.ground(target, match, purpose)
        if not found.found or found.x is None or found.y is None:
            raise self.refusal(target, found)
        point = found.x, found.y
        aimed_at = (probe_of(thing) for thing in match.targets if thing.box.centre == point)
        return Aim(
            point=point,
            window=self.window_at(point),
            probe=next(aimed_at, None),
        )

    def window_at(self, point: Point) -> Window | None:
        return next((w for w in reversed(self.tree.windows) if w.box.holds(point)), None)

    def may_be_in_browser(self, target: str, purpose: Purpose) -> bool:
        """False only if the tree puts the target in another program. It costs no inference."""
        match = self.match_uncovered(target, purpose)
        windows = [self.window_at(thing.box.centre) for thing in match.targets]
        return not windows or bool(match.looks) or any(w and w.is_browser for w in windows)

    def ground(self, target: str, match: matcher.Match, purpose: Purpose) -> Grounding:
        controls = self.tree.controls
        if settings.GROUNDING_URL:
            return remote.ground(target, controls, self.png, purpose, self.check)
        return service.conclude(target, match, controls, lambda: open_png(self.png), self.ask)

    def refusal(self, target: str, found: Grounding) -> GuestError:
        reason = found.reason or "Nothing on the screen fits the description."
        if title := self.tree.too_large:
            reason += (
                f' "{title}" is still loading or has too many elements to read, so only its '
                "picture was searched. Try again, use the keyboard, or open a smaller page."
            )
        return GuestError(f'Nothing was done, as "{target}" is not one clear target. {reason}')

    def match_uncovered(self, target: str, purpose: Purpose) -> matcher.Match:
        """A web page does not say what its overlays cover, so each control in question is tried."""
        tried: set[str] = set()
        while True:
            match = matcher.match(target, self.tree.controls, purpose)
            probes = [probe for thing in match.rivals if (probe := probe_of(thing))]
            untried = [probe for probe in probes if probe.control not in tried]
            if len(tried) + len(untried) > MAX_HIT_TESTS:
                return match if len(match.targets) > 1 else matcher.Match()
            tried.update(probe.control for probe in untried)
            if not untried or not self.mark_covered(untried):
                return match

    def mark_covered(self, probes: list[Probe]) -> bool:
        """Note which controls are covered, wholly or in part. Return whether any is."""
        if len(probes) > FEW_RIVALS:
            probes = [probe.model_copy(update={"points": probe.points[:1]}) for probe in probes]
        sent = [probe.model_dump() for probe in probes]
        reached = agent.ask(self.guest, self.check, "reach", list[Point | None], probes=sent)
        moved = {p.control: at for p, at in zip(probes, reached, strict=False) if at != p.points[0]}
        for control in self.tree.controls:
            if point := moved.get(control.id):
                control.x, control.y = (at - SPOT_PIXELS // 2 for at in point)
                control.width = control.height = SPOT_PIXELS
            elif control.id in moved:
                control.states.append("covered")
        return bool(moved)


def probe_of(thing: Thing) -> Probe | None:
    page = thing.surface
    if not (thing.control and page.control and page.kind == "page" and page is not thing):
        return None
    if "floating" in thing.states:  # A dropdown's list is a window of its own, above the page.
        return None
    return Probe(
        page=page.control.id,
        control=thing.control.id,
        points=points_in(thing.box),
        drawn=thing.box if thing.kind in ("button", "link") else None,
    )


def points_in(box: Box) -> list[Point]:
    """The middle, and then near each corner, where a link that wraps has its words."""
    across, down = min(12, box.width // 4), min(8, box.height // 4)
    corners = [
        (x, y)
        for y in (box.y + down, box.bottom - down)
        for x in (box.right - across, box.x + across)
    ]
    return [box.centre, *corners]
