"""How the tests start several processes."""

import sys


def torchrun(processes):
    """The start of the command. Each launch takes a free port, so that tests can run together."""
    options = ["--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={processes}"]
    return [sys.executable, "-m", "torch.distributed.run", *options]
