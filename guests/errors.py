"""What can go wrong with a guest. Each message is a sentence for the model and the owner."""

NO_COMPUTER = "This bot has no computer."


class GuestError(Exception):
    pass


class WakeFailed(GuestError):
    pass


class Missing(GuestError):
    """There is no such file."""


class Exists(GuestError):
    """There is such a file, and it was not to be replaced."""


class TooLarge(GuestError):
    pass


class Unreachable(GuestError):
    """The connection could not be made, or was cut. Trying again may work."""


class PortClosed(GuestError):
    """The guest answered, and nothing listens on that port."""
