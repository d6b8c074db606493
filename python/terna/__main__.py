"""The `terna` command."""

import signal
import sys

from ._terna import run_command


def main() -> int:
    """Runs the command line, and gives the exit status."""
    # Python's handler would wait for the command to finish.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return run_command(["terna", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
