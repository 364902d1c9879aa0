class Refusal(Exception):
    """This person does not get in this time. The text is for them."""


class Fault(Refusal):
    """Nobody gets in by sign-on until the operator, or the provider, mends this."""
