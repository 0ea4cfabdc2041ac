# Sourced from the repository's root. Sets up .venv, the same environment as that of scripts/test.
# The copy of the pins is written last, so an interrupted set-up starts again.
if [ ! -x .venv/bin/python ] || ! cmp -s requirements/dev.txt .venv/installed.txt; then
    for python in python3 python3.13 python3.12 python3.11 ''; do
        "$python" -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
    done
    : "${python:?$0 needs Python 3.11 or newer with the venv module (apt install python3-venv).}"
    "$python" -m venv --clear .venv
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --no-deps -r requirements/dev.txt
    cp requirements/dev.txt .venv/installed.txt
fi
