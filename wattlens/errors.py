"""The error that users are meant to read."""


class WattlensError(Exception):
    """A fault that the user can mend. The command line prints its message, with no traceback."""
