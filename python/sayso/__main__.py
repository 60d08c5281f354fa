"""The `sayso` command."""

import os
import signal
import sys
import sysconfig

from . import _native


def main() -> None:
    # Python's own handler would not run until the command had ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    program = os.path.join(sysconfig.get_path("scripts"), "sayso") if sys.argv[0].endswith(".py") else sys.argv[0]
    sys.exit(_native.main(os.path.abspath(program), ["sayso", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
