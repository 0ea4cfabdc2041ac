"""Interrupt: pause the loop when the owner presses Esc."""

import sys

from perpetuum.session.entry import main

sys.exit(main("interrupt", sys.argv[1]))
