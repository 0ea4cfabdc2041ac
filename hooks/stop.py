"""Stop: gate the turn, then continue or let go."""

import sys

from perpetuum.session.entry import main

sys.exit(main("stop", sys.argv[1]))
