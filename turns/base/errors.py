"""Expected failures. Each one's text is a sentence that says why."""


class Conflict(Exception):
    """The request is valid, but the current state does not allow it. The API answers 409."""


class CallFailed(Exception):
    """A tool call could not be carried out. The model gets the text as the call's result."""
