"""The one exception that users are meant to see, and the commonest way out."""

import sys

REINSTALL = 'pip install ".[libero]" in a clone of affordwire'
if sys.version_info >= (3, 14):
    REINSTALL += ", with Python 3.13: LIBERO needs MuJoCo 3.3.2, which has no build for later ones"


class AffordwireError(Exception):
    """A fault the user can mend. The message names the cause and the way out."""
