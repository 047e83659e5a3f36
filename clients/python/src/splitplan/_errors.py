"""What goes wrong, and what is likely to."""

from collections.abc import Mapping
from typing import Any

Json = dict[str, Any]


class SplitplanError(Exception):
    """`code` is a stable name to match on, `detail` gives the cause and the fix, and `field` the place."""

    def __init__(self, code: str, detail: str, field: str | None = None) -> None:
        # All three are in `args`, so the error survives the way back from a worker process.
        super().__init__(code, detail, field)
        self.code = code
        self.detail = detail
        self.field = field

    @classmethod
    def from_problem(cls, problem: Mapping[str, Any]) -> "SplitplanError":
        return cls(problem["code"], problem["detail"], problem.get("field"))

    def __str__(self) -> str:
        place = f" at {self.field}" if self.field else ""
        return f"{self.detail} [{self.code}{place}]"


class PlanWarning(UserWarning):
    """One of a plan's warnings."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.message} [{self.code}]"
