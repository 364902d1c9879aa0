"""What the worker and the resident agent agree on.

A connection carries one request, a line of JSON: `{"action": ..., **arguments}`. The reply is
`{"result": ...}` or `{"error": "a sentence for the model"}`, and then the connection closes.
"""

PORT = 5930
START_SECONDS = 20
# No request outlives this, whatever it waits for.
REQUEST_SECONDS = 45
# A control's name and value are cut to this.
MAX_TEXT = 300


class Refusal(Exception):
    """A request cannot be carried out. The message tells the model why, and what to try."""
