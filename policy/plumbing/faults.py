"""Named points at which a crash matters most. Tests set traps here, to stop a process exactly."""

from collections.abc import Callable
from typing import Any

traps: list[Callable[[str, Any], None]] = []


def fault_point(name: str, turn: Any = None) -> None:
    for trap in traps:
        trap(name, turn)
