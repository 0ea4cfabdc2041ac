# shellcheck shell=sh disable=SC2034
# Sets $python to an interpreter for launch.py, or fails and sets $problem. $1 is claude, codex or cli.
find_python() {
    if [ -n "$PERPETUUM_PYTHON" ]; then
        python=$PERPETUUM_PYTHON
        problem="cannot run the program that PERPETUUM_PYTHON names. Correct that variable, or unset it."
        command -v "$python" >/dev/null
        return
    fi
    last=${XDG_CACHE_HOME:-$HOME/.cache}/perpetuum/last-$1
    if [ -r "$last/environment" ]; then
        IFS= read -r environment <"$last/environment"
        python=$environment/bin/python
        [ -f "$environment/perpetuum-ready" ] && [ -x "$python" ] && return
    fi
    # A name on PATH can be a version manager's shim that does not run here, so each is tried.
    for python in python3 python3.14 python3.13 python3.12 python3.11 python; do
        "$python" -I -c 'import sys; sys.exit(sys.version_info < (3, 9))' </dev/null >/dev/null 2>&1 && return
    done
    python=$(uv python find --no-project '>=3.11' </dev/null 2>/dev/null) && return
    problem="needs Python 3.11 or newer, and found none on PATH. Install it (apt install python3-venv, brew install python, or uv python install) and try again."
    return 1
}
