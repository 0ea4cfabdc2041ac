"""StopFailure: wait out an API error, then start a turn with exit status 2."""

import sys

from perpetuum.session.entry import main

sys.exit(main("stop_failure", sys.argv[1]))
