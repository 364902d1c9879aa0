"""Why a model gave no reply. Each message is a sentence for the owner."""


class ModelError(Exception):
    pass


class Unavailable(ModelError):
    """Overload, a rate limit, a lost connection or a broken stream. Trying again may work."""

    def __init__(self, message: str, retry_after_seconds: float = 0) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


class AccountError(ModelError):
    """The key, the account or the model's name is wrong, and trying again will not mend it."""


class OverBudget(ModelError):
    pass


class Rejected(ModelError):
    """The API turned the request away for what it held."""


class TooLong(Rejected):
    pass


class BadSignature(Rejected):
    pass
