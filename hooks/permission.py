"""PermissionRequest: keep a prompt from holding the loop all night."""

import sys

from perpetuum.session.entry import main

sys.exit(main("permission", sys.argv[1]))
