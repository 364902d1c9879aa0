"""What a bot does at its desktop."""

from dataclasses import dataclass, field
from typing import Any

from guests.desktop import agent, control
from guests.desktop.elements import Element, Mask, Sighting, marked
from guests.desktop.pins import Pin
from guests.desktop.targets import Finder, Window
from guests.errors import GuestError
from guests.grounding.controls import Purpose
from guests.grounding.vision import Ask
from guests.models import Guest
from policy.plumbing.waiting import Check

# A sentence, and what its control is wanted for.
Wanted = tuple[str, Purpose]


@dataclass(frozen=True)
class Desktop:
    guest: Guest
    check: Check
    ask: Ask
    mask: Mask = str
    # What the owner was shown, if the call had to wait for them.
    approved: Sighting | None = None
    # False if rules judged the call as one that is not aimed at a page.
    may_use_browser: bool = True
    # What the call has acted on.
    elements: list[Element] = field(default_factory=list)

    def screenshot(self) -> bytes:
        png = agent.screenshot(self.guest, self.check)
        # An owner who took over meanwhile may be entering a password.
        control.require_bot(self.guest)
        return png

    def browser_windows(self, *targets: Wanted) -> int:
        """How many of Chromium's windows are in view, if a call may reach one of them, or else 0.

        The call aims at `targets`, or with none, at the window that has the keyboard.
        """
        windows = agent.ask(self.guest, self.check, "windows", list[Window])
        browsers = [window for window in windows if window.is_browser]
        if not targets:
            reaches = any(window.is_active for window in browsers)
        elif 0 < len(browsers) < len(windows):
            finder = self._finder()
            reaches = any(finder.may_be_in_browser(*target) for target in targets)
        else:
            reaches = True
        return len(browsers) if reaches else 0

    def sight(self, *targets: Wanted) -> Sighting:
        """Record the targets of a call that has to wait for approval."""
        finder = self._finder()
        spots = [finder.find(*target) for target in targets]
        picture = marked(finder.png, [spot.box for spot in spots])
        control.require_bot(self.guest)
        elements = [spot.element.masked(self.mask) for spot in spots]
        return Sighting(elements, picture, [finder.pin(s).model_dump(mode="json") for s in spots])

    def click(self, target: str, button: str = "left", count: int = 1) -> None:
        [aim] = self._aims((target, Purpose.CLICK))
        self._do("click", aim=aim, button=button, count=count)

    def type(self, text: str, target: str | None, *, clear: bool, enter: bool) -> None:
        if target:
            [aim] = self._aims((target, Purpose.TYPE))
            self._do("click", aim=aim, button="left", count=1)
        self._do("type", text=text, clear=clear, was_clicked=bool(target), enter=enter)

    def hotkey(self, keys: str) -> None:
        self._do("hotkey", keys=keys)

    def scroll(self, direction: str, amount: int, target: str | None) -> None:
        aim = self._aims((target, Purpose.POINT))[0] if target else None
        self._do("scroll", aim=aim, direction=direction, amount=amount)

    def drag(self, source: str, target: str) -> None:
        start, end = self._aims((source, Purpose.CLICK), (target, Purpose.POINT))
        self._do("drag", source=start, target=end)

    def open_app(self, name: str) -> str:
        """Return the title of the window that is now in front."""
        return self._do("open", name=name)

    def switch_app(self, name: str) -> str:
        return self._do("switch", name=name)

    def _finder(self) -> Finder:
        def ask(prompt: str, picture: bytes, media_type: str) -> str:
            control.require_bot(self.guest)
            return self.ask(prompt, picture, media_type)

        return Finder(self.guest, self.check, ask)

    def _aims(self, *targets: Wanted) -> list[dict[str, Any]]:
        finder, aims = self._finder(), []
        for index, target in enumerate(targets):
            if self.approved:
                spot = finder.find_again(*target, Pin(**self.approved.pins[index]))
                spot.element.masked(self.mask).require_same(self.approved.elements[index])
            else:
                spot = finder.find(*target)
            if spot.aim.window and spot.aim.window.is_browser and not self.may_use_browser:
                raise GuestError("The browser came into view, so nothing was done. Look again.")
            self.elements.append(spot.element.masked(self.mask))
            aims.append(spot.aim.model_dump())
        return aims

    def _do(self, action: str, **arguments: object) -> str:
        # Asked at the last moment, since finding a target can take several inference calls.
        self.check()
        control.require_bot(self.guest)
        return str(agent.ask(self.guest, self.check, action, object, **arguments) or "")
