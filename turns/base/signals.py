from django.dispatch import Signal

# subject, owner_id: a row, turn, approval or activity was made or changed. Sent in its transaction.
announced = Signal()

# turn, check: a top-level turn is about to fix its tools. Sent outside any transaction.
opening = Signal()

# name, turn: the engine is in one of the gaps where a crash matters most. Only tests listen.
fault_point = Signal()
