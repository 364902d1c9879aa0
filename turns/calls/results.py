"""The last part of the one path that every result takes: mask it, and store it."""

from collections.abc import Iterable
from typing import Any

from turns.base.text import storable
from turns.calls.tool import Result
from turns.context import artifacts, pictures
from turns.models import Bot
from turns.secrets import vault
from turns.secrets.masking import mask


def prepare(bot: Bot, result: Result, used: Iterable[tuple[str, str]] = ()) -> dict[str, Any]:
    """Return the arguments for `conclude`.

    `used` holds the secrets that the call took, which the owner may have changed since.
    """
    text = storable(mask(result.text, [*used, *vault.values_to_mask(bot)]))
    fields: dict[str, Any] = {"failed": result.is_error}
    if len(text) > artifacts.INLINE_CHARS:
        artifact, text = artifacts.set_aside(bot, text)
        fields["artifact"] = artifact.id
    # The API takes no picture in an error.
    if result.picture and not result.is_error:
        try:
            if isinstance(result.picture, bytes):
                fields["picture"] = artifacts.store(bot, *pictures.fit(result.picture)).id
            else:
                fields["picture"] = result.picture.id
            text = f"{text}\nThe picture is {fields['picture']}.".lstrip()
        except pictures.NotAPicture as error:
            text, fields["failed"] = f"{text}\nThe picture cannot be shown: {error}.".lstrip(), True
    return {"result": text if text.strip() else "(nothing)", **fields}
