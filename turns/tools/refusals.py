"""For tools that make the same changes as an owner can."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import ValidationError

from turns.base.errors import CallFailed


@contextmanager
def for_the_model() -> Iterator[None]:
    """Turn a refusal by field into a failed call."""
    try:
        yield
    except ValidationError as error:
        faults = (f"{field}: {' '.join(texts)}" for field, texts in error.message_dict.items())
        raise CallFailed(" ".join(faults)) from None
