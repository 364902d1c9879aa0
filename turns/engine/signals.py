"""How the engine tells the layers above it, which it cannot import."""

from django.dispatch import Signal

# turn, check: a top-level turn is about to choose its tools. Sent outside any transaction.
opening = Signal()

# turn: a top-level turn has ended. Sent in that transaction, under the owner's lock.
ended = Signal()
