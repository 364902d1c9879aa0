"""Running turns. Start at round.py; transitions.py has every change of a turn's state."""
