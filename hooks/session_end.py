"""SessionEnd: let go of the loop."""

import sys

from perpetuum.session.entry import main

sys.exit(main("session_end", sys.argv[1]))
