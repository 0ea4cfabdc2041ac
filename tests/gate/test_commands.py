"""What the owner sees of the gate on the command line."""

import shlex
import sys
from pathlib import Path

PERPETUUM = shlex.join([sys.executable, "-I", str(Path(__file__).parents[2] / "perpetuum/__main__.py")])
AGENT = """n=$(head -1 .git/ideas); tail -n +2 .git/ideas > .git/rest; mv .git/rest .git/ideas; echo $n > value
printf '%s\\n' ---PERPETUUM_STATUS--- 'STATUS: IN_PROGRESS' "SUMMARY: Idea $n" ---END_PERPETUUM_STATUS---"""


def test_every_trial_is_in_the_log_even_after_a_prune(shop):
    shop.commit({"value": "50\n", "bench.sh": "cat value"})
    shop.write({".git/agent": AGENT, ".git/ideas": "61\n42\n73\n"})
    options = "--metric 'sh bench.sh' --minimize --max-iterations 3 --judge never --agent-command 'sh .git/agent'"
    banner = shop.sh(f"{PERPETUUM} run Lower {options} 2>&1 || test $? = 3")
    assert "--protect /bench.sh" in banner
    assert shop.subjects()[:2] == ["Idea 42", "Project"]

    def attempts():
        return shop.sh("git for-each-ref --format='%(refname:lstrip=-1)' 'refs/perpetuum/*/attempts/*'").split()

    shop.sh(f"{PERPETUUM} prune --keep 1 --dry-run")
    assert attempts() == ["1", "3"]
    assert "before iteration 3" in shop.sh(f"{PERPETUUM} prune --keep 1")
    assert attempts() == ["3"]
    log = shop.sh(f"{PERPETUUM} log")
    for value in ("61", "42", "73"):
        assert f"Idea {value}" in log
        assert log.count(value) >= 2
