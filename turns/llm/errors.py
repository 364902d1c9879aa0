"""Why a model gave no reply. Each message is a sentence for the owner."""


class ModelError(Exception):
    pass


class Unavailable(ModelError):
    """Overload, a rate limit, a lost connection or a broken stream. Trying again may work."""

    def __init__(self, message: str, retry_after_seconds: float = 0) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


class Unreachable(Unavailable):
    """No connection could be made to the provider's address."""


class Silent(Unavailable):
    """Nothing came for as long as the provider's timeout."""


class Unreadable(Unavailable):
    """What came back is not in the provider's protocol."""


class AccountError(ModelError):
    """The key, the account or the model's name is wrong, and trying again will not mend it."""


class KeyRefused(AccountError):
    pass


class NotFound(AccountError):
    """The provider has no such model, or its address is wrong."""


class NoSuchModel(NotFound):
    """The provider's answer shows that the address is right."""


class OverBudget(ModelError):
    pass


class Rejected(ModelError):
    """The provider turned the request away for what it held."""


class OverLimit(Rejected):
    """`tokens` is the limit, if the provider named it."""

    def __init__(self, message: str, tokens: int = 0) -> None:
        super().__init__(message)
        self.tokens = tokens


class TooLong(OverLimit):
    """The request does not fit the model's window."""


class ReplyLimit(OverLimit):
    """The request allowed a longer reply than the model can write."""


class BadSignature(Rejected):
    """The provider no longer accepts the reasoning that was sent back to it."""


class NoVision(Rejected):
    pass
