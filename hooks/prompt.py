"""UserPromptSubmit: carry out a typed command, with no model call."""

import sys

from perpetuum.session.entry import main

sys.exit(main("prompt", sys.argv[1]))
