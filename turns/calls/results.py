"""The last part of the one path that every result takes: mask it, and store it."""

from collections.abc import Iterable
from typing import NamedTuple

from turns.base.text import storable
from turns.calls.tool import Result
from turns.context import artifacts, pictures
from turns.context.limits import result_chars_for
from turns.models import Bot
from turns.secrets import vault
from turns.secrets.masking import mask

OUTCOME_UNKNOWN = "Its outcome is unknown: look at what happened before you try it again."


class Outcome(NamedTuple):
    """A result as it is stored with its call: masked, and short."""

    text: str
    failed: bool = False
    # Ids of artifacts: the whole of a long result, and the picture that goes with it.
    artifact: str = ""
    picture: str = ""
    element: str = ""

    def plus(self, text: str) -> "Outcome":
        return self._replace(text=self.text + text)


def prepare(
    bot: Bot,
    result: Result,
    used: Iterable[tuple[str, str]] = (),
    secrets: list[vault.Sealed] | None = None,
) -> Outcome:
    """Mask the result, and move a long text or a picture into an artifact.

    `used` holds the secrets that the call took, which the owner may have changed since. `secrets`
    saves reading the vault, for a caller that will check them before it stores the outcome.
    """
    known = vault.sealed_secrets(bot.pk) if secrets is None else secrets
    text = storable(mask(result.text, [*used, *vault.values_in(known)]))
    artifact_id = picture_id = ""
    max_chars = result_chars_for(bot)
    if len(text) > max_chars and not result.whole:
        # An artifact is stored before the caller checks `secrets`, so check them here.
        if secrets is not None and secrets != vault.sealed_secrets(bot.pk):
            return prepare(bot, result, used)
        artifact, text = artifacts.set_aside(bot, text, max_chars)
        artifact_id = artifact.id
    # The API takes no picture in an error.
    if result.picture and not result.is_error:
        try:
            if isinstance(result.picture, bytes):
                picture_id = artifacts.store(bot, *pictures.fit(result.picture)).id
            else:
                picture_id = result.picture.id
        except pictures.NotAPicture as error:
            text = f"{text}\nThe picture cannot be shown: {error}.".lstrip()
            return Outcome(text, True, artifact_id)
        text = f"{text}\nThe picture is {picture_id}.".lstrip()
    text = text if text.strip() else "(nothing)"
    return Outcome(text, result.is_error, artifact_id, picture_id, storable(result.element))
