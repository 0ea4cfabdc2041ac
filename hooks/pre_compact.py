"""PreCompact: write the checkpoint."""

import sys

from perpetuum.session.entry import main

sys.exit(main("pre_compact", sys.argv[1]))
