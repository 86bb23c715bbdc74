"""Why something that was asked for is not done."""


class Refusal(Exception):
    """An action that the order's state does not allow. `code` is stable; `facts` let a page word it."""

    def __init__(self, code: str, message: str, **facts: object) -> None:
        super().__init__(message)
        self.code = code
        self.facts = facts
