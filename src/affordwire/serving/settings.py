"""The server's settings. Importing them costs nothing."""

from dataclasses import dataclass

from affordwire.errors import AffordwireError


@dataclass(frozen=True)
class ServeSettings:
    """Where the server listens, and how it computes."""

    host: str = "127.0.0.1"
    """Any address but loopback needs a key in the variable AFFORDWIRE_API_KEY."""
    port: int = 8000
    """0 takes a free port."""
    batch: int = 16
    """Most observations computed at once."""
    device: str = "auto"
    """cpu, cuda or cuda:N. `auto` takes a GPU if there is one."""

    def __post_init__(self) -> None:
        if not 0 <= self.port <= 65535:
            raise AffordwireError(f"--port is {self.port}. Give a value from 0 to 65535.")
        if self.batch < 1:
            raise AffordwireError(f"--batch is {self.batch}. Give 1 or more.")
