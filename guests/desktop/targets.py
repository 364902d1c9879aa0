"""Find on the live screen what a sentence describes."""

from dataclasses import dataclass
from functools import cached_property

from django.conf import settings
from pydantic import BaseModel, Field, RootModel

from guests.agent.desktop.boxes import Box, Point
from guests.desktop import agent, pins
from guests.desktop.describing import element_of
from guests.desktop.elements import Changed, Element
from guests.desktop.pins import Pin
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
# And of the box that marks a point which only the picture showed.
POINT_PIXELS = 24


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


Page = RootModel[Controls]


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


@dataclass(frozen=True)
class Spot:
    """A target that has been found."""

    aim: Aim
    box: Box
    element: Element
    is_in_tree: bool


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

    def find(self, target: str, purpose: Purpose) -> Spot:
        match = self.match_uncovered(target, purpose)
        if not match.targets:
            self.refuse_off_screen(target, purpose)
        found = self.ground(target, match, purpose)
        if not found.found or found.x is None or found.y is None:
            raise self.refusal(target, found)
        point = found.x, found.y
        return self.spot(point, next((t for t in match.targets if t.box.centre == point), None))

    def spot(self, point: Point, thing: Thing | None) -> Spot:
        window = self.window_at(point)
        aim = Aim(point=point, window=window, probe=probe_of(thing) if thing else None)
        if thing is None:
            x, y = (at - POINT_PIXELS // 2 for at in point)
            box = Box(x, y, POINT_PIXELS, POINT_PIXELS)
            element = Element(role="a point in", name=window.title if window else "the desktop")
            return Spot(aim, box, element, is_in_tree=False)
        element = element_of(thing, self.tree.controls)
        if thing.kind == "link" and thing.control:
            link = thing.control.id
            element.destination = agent.ask(self.guest, self.check, "address", str, link=link)
        return Spot(aim, thing.box, element, is_in_tree=True)

    def pin(self, spot: Spot) -> Pin:
        point, window, probe = spot.aim.point, spot.aim.window, spot.aim.probe
        pin = Pin(point=point, window=window and window.id, control=probe.control if probe else "")
        if not spot.is_in_tree:
            pin.strip = pins.strip_at(self.png, point, window.box if window else None)
        return pin

    def find_again(self, target: str, purpose: Purpose, pin: Pin) -> Spot:
        """The very target that was pinned. It costs no inference, which could choose another."""
        if pin.strip:
            spot = self.spot(pin.point, None)
            window = spot.aim.window
            is_pinned = (window and window.id) == pin.window
            if is_pinned and pins.looks_the_same(pin, self.png, window.box if window else None):
                return spot
            raise Changed
        for thing in self.match_uncovered(target, purpose).targets:
            now = self.pin(spot := self.spot(thing.box.centre, thing))
            if now == pin or (pin.control and now.control == pin.control):
                return spot
        raise Changed

    def refuse_off_screen(self, target: str, purpose: Purpose) -> None:
        """A picture cannot show what a page has scrolled away, so spend no inference on that."""
        controls = self.tree.controls
        page = next((c for c in controls if c.role == "document web" and c.box.area), None)
        # What is drawn on a canvas may fit as well.
        if not page or any(control.role == "canvas" for control in controls):
            return
        whole = agent.ask(self.guest, self.check, "whole_page", Page, page=page.id)
        match = matcher.match(target, whole.root, purpose)
        if not match.targets or match.looks:
            return
        if all("offscreen" in thing.states for thing in match.targets):
            thing = match.targets[0]
            raise GuestError(
                f"Nothing was done: the {matcher.describe(thing)} is off the screen. "
                f"Scroll {way_to(thing.box, page.box)} to it, or use the browser tool."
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


def way_to(box: Box, view: Box) -> str:
    x, y = box.centre
    ways = {
        "down": y >= view.bottom,
        "up": y < view.y,
        "right": x >= view.right,
        "left": x < view.x,
    }
    return next((way for way, leads in ways.items() if leads), "its panel")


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
