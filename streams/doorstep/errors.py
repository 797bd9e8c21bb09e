"""The error that users are meant to read."""


class DoorstepError(Exception):
    """A problem that the user can put right. Its message is one line that names the cause."""
