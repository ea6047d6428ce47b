"""The one exception that users are meant to see."""


class AffordwireError(Exception):
    """A fault the user can mend. The message names the cause and the way out."""
