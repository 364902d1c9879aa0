"""What a bot does at its desktop."""

from dataclasses import dataclass

from guests.desktop import agent, control
from guests.desktop.targets import Finder, Window
from guests.grounding.controls import Purpose
from guests.grounding.vision import Ask
from guests.models import Guest
from policy.plumbing.waiting import Check


@dataclass(frozen=True)
class Desktop:
    guest: Guest
    check: Check
    ask: Ask

    def screenshot(self) -> bytes:
        png = agent.screenshot(self.guest, self.check)
        # An owner who took over meanwhile may be entering a password.
        control.require_bot(self.guest)
        return png

    def browser_windows(self, *targets: tuple[str, Purpose]) -> int:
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

    def click(self, target: str, button: str = "left", count: int = 1) -> None:
        self._click(target, Purpose.CLICK, button, count)

    def type(self, text: str, target: str | None, *, clear: bool, enter: bool) -> None:
        if target:
            self._click(target, Purpose.TYPE, "left", 1)
        self._do("type", text=text, clear=clear, was_clicked=bool(target), enter=enter)

    def hotkey(self, keys: str) -> None:
        self._do("hotkey", keys=keys)

    def scroll(self, direction: str, amount: int, target: str | None) -> None:
        aim = self._finder().find(target, Purpose.POINT).model_dump() if target else None
        self._do("scroll", aim=aim, direction=direction, amount=amount)

    def drag(self, source: str, target: str) -> None:
        finder = self._finder()
        start, end = finder.find(source, Purpose.CLICK), finder.find(target, Purpose.POINT)
        self._do("drag", source=start.model_dump(), target=end.model_dump())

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

    def _click(self, target: str, purpose: Purpose, button: str, count: int) -> None:
        aim = self._finder().find(target, purpose)
        self._do("click", aim=aim.model_dump(), button=button, count=count)

    def _do(self, action: str, **arguments: object) -> str:
        # Asked at the last moment, since finding a target can take several inference calls.
        self.check()
        control.require_bot(self.guest)
        return str(agent.ask(self.guest, self.check, action, object, **arguments) or "")
