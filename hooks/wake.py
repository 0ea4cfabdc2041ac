"""SessionStart, in the background: start a turn with exit status 2 if the loop should go on."""

import sys

from perpetuum.session.entry import main

sys.exit(main("wake", sys.argv[1]))
