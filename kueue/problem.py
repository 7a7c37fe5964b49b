"""The one kind of error that users see."""


class Problem(Exception):
    """Something went wrong, and this is what to do about it."""

    def __init__(self, cause: str, remedy: str) -> None:
        self.cause = cause.rstrip('.') + '.'
        self.remedy = remedy
        super().__init__(f'{self.cause} {remedy}')
