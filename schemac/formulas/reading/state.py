"""What is known at one point of a formula."""

from typing import Any

from attrs import Factory, define

from schemac.formulas.reading.mistakes import Refusal
from schemac.formulas.reading.values import Value


@define
class State:
    """The names and the contents of tensors on one path through a formula's branches."""

    names: dict[str, Any] = Factory(dict)
    contents: dict[Value, int] = Factory(dict)  # the present step of each tensor that was updated in place
    # The owner of some memory -> each tensor through which it was updated -> the count of updates at that time.
    writes: dict[Value, dict[Value, int]] = Factory(dict)
    known: dict[int, bool] = Factory(dict)  # the uniform conditions that this path decides
    path: int | None = None  # the condition under which a call takes this path, or None for always

    def copy(self) -> "State":
        return State(dict(self.names), dict(self.contents), dict(self.writes), dict(self.known), self.path)

    def step_of(self, value: Value) -> int:
        """Returns the present step of a value. Refuses one whose memory may have changed through another tensor."""
        for owner in value.owners if self.writes else ():
            if any(time > value.born and writer is not value for writer, time in self.writes.get(owner, {}).items()):
                message = "this may share its memory with a tensor that was updated in place since"
                raise Refusal(message, "use it before the update, or make it with `.clone()`", value)
        return self.contents.get(value, value.step)
