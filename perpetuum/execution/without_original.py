"""Runs as `sitecustomize` in a clean copy's Python, so it imports nothing of ours.

An editable install puts the original on the path, where a module that the copy lacks would still be found.
"""

import contextlib
import importlib
import os
import sys

LEFT_OUT = "PERPETUUM_NOT_ON_PATH"

if __name__ == "sitecustomize":
    _unwanted = {*os.environ.get(LEFT_OUT, "").split(os.pathsep), os.path.realpath(__file__).rpartition(os.sep)[0]}
    sys.path[:] = [folder for folder in sys.path if os.path.realpath(folder) not in _unwanted]
    _this = sys.modules.pop(__name__)
    with contextlib.suppress(ImportError):
        importlib.import_module(__name__)  # The one that this stands in front of.
    sys.modules.setdefault(__name__, _this)
