"""PreToolUse: hold what needs the owner's consent."""

import sys

from perpetuum.consent.guard import main

sys.exit(main(sys.argv[1], None))
