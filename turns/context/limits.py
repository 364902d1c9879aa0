"""How much a context may hold: the same for every large window, and less for a small one."""

from dataclasses import dataclass

from turns.llm import providers
from turns.llm.providers import Model
from turns.llm.request import CHARS_PER_TOKEN
from turns.models import Bot

ASSUMED_WINDOW_TOKENS = 200_000
MAX_REPLY_TOKENS = 16_000
MAX_RESULT_CHARS = 8000
# Under the promised 40,000, with room for the JSON around the entries.
MAX_KEPT_CHARS = 38_000
MIN_ROOM_CHARS = 2000


@dataclass(frozen=True)
class Limits:
    window_tokens: int
    preamble_chars: int = 0

    @classmethod
    def of(cls, model: Model, preamble: str = "") -> "Limits":
        return cls(model.window_tokens or ASSUMED_WINDOW_TOKENS, len(preamble))

    @property
    def reply_tokens(self) -> int:
        return min(MAX_REPLY_TOKENS, self.window_tokens // 4)

    @property
    def room_chars(self) -> int:
        """What all the entries together may take."""
        chars = (self.window_tokens - self.reply_tokens) * CHARS_PER_TOKEN - self.preamble_chars
        return max(chars, MIN_ROOM_CHARS)

    @property
    def kept_chars(self) -> int:
        """What a rewrite leaves, besides briefings and what the model has yet to read."""
        return min(MAX_KEPT_CHARS, self.room_chars * 2 // 5)

    @property
    def briefing_chars(self) -> int:
        return max(self.room_chars // 3, self.room_chars - 4 * MAX_KEPT_CHARS)

    @property
    def result_chars(self) -> int:
        """A longer result becomes an artifact."""
        return min(MAX_RESULT_CHARS, max(self.window_tokens * CHARS_PER_TOKEN // 10, 1000))


def result_chars_for(bot: Bot) -> int:
    return Limits.of(providers.cached().model_of(bot)).result_chars
