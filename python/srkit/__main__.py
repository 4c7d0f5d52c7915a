"""The entry point of the `srkit` command."""

import signal
import sys

from srkit._native import run_command


def main() -> int:
    # Restore the default handler, so that SIGINT terminates the process immediately. Output files
    # are written atomically, so none is left incomplete.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return run_command(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
