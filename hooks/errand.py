"""PreToolUse, in a session that has no loop: carry out a perpetuum command of the agent's."""

import sys

from perpetuum.session.entry import main

sys.exit(main("errand", sys.argv[1]))
