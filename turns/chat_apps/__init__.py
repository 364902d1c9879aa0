"""Working with a bot from a chat app. `interface.py` is all that a service has to do."""
