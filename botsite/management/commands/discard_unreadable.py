from typing import Any

from botsite.management.operation import Operation
from botsite.operations.lost_keys import discard_unreadable
from botsite.operations.readiness import require_migrated


class Command(Operation):
    help = "Discard, for good, the stored secrets that this machine's vault keys cannot open."

    def handle(self, *_: Any, **__: Any) -> None:
        require_migrated()
        outcomes = discard_unreadable()
        for outcome, count in sorted(outcomes.items()):
            self.stdout.write(f"{count} of the {outcome}.")
        self.stdout.write("Every stored value can be read. Botsite can start.")
