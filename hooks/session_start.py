"""SessionStart: bring the loop back after compaction or a resume."""

import sys

from perpetuum.session.entry import main

sys.exit(main("session_start", sys.argv[1]))
