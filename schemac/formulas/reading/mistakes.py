"""The mistakes that a formula can have."""

from typing import NamedTuple

_NOTHING = object()


class Mistake(NamedTuple):
    """A problem in a formula, with the offset in the formula's text at which to report it."""

    code: str
    message: str
    offset: int
    hint: str = ""


class Refusal(Exception):
    """A mistake whose place is not known yet.

    The reader reports it at the operand whose value is `about`, or else at the term that it was evaluating.
    """

    def __init__(self, message: str, hint: str = "", about: object = _NOTHING, code: str = "formula-type") -> None:
        super().__init__(message)
        self.message, self.hint, self.about, self.code = message, hint, about, code


class TooLarge(Exception):
    """Ends the reading of a formula that is beyond a limit. Its argument is the message."""
