"""The command line as a file: `python -I perpetuum/__main__.py ARGS` works from a clone, a plugin or a wheel."""

import os
import sys

# This starts before each of a worker's commands, and importing pathlib would add half as much time again.
ROOT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))  # noqa: PTH100, PTH120

if __name__ == "__main__":
    if ROOT not in sys.path:
        sys.path.insert(0, ROOT)
    if sys.argv[1:2] == ["--consent-guard"]:
        from perpetuum.consent import guard

        sys.exit(guard.main(None, sys.argv[2], *sys.argv[3:]))
    if sys.argv[1:2] == ["--waker"]:
        from perpetuum.session import waker

        sys.exit(waker.main(*sys.argv[2:]))

    from perpetuum.cli.main import main

    sys.argv[0] = "perpetuum"
    sys.exit(main())
