"""The crontab, the systemd units and the CI script of unattended.md, each run as its scheduler would."""

import re
import shlex
import shutil

import pytest

from tests.docs.pages import block

AGENT = """
    number = found(r"iteration (\\d+)")
    if number == "2":
        write("test_it.py", "def test_it():\\n    assert False\\n")
        report("IN_PROGRESS", "Break it", question="Is it meant to fail?")
    write(f"fix{number}.txt", "")
    report("COMPLETE", f"Fix {number}")
"""


@pytest.fixture
def night(reader):
    reader.hires(AGENT, settings='repairs = 0\njudge = "never"\n')
    return reader


def assert_two_nights(night, command, cwd):
    for _ in range(2):
        night.types(command, cwd=cwd, env={"HOME": str(night.outside), "PATH": "/usr/bin:/bin"})
    assert night.subjects() == ["Fix 1", "Fix 3"]
    assert {key: night.status[key] for key in ("name", "state", "cycles")} == {
        "name": "nightly",
        "state": "waiting",
        "cycles": 2,
    }


def test_the_crontab(night):
    (entry,) = block("unattended.md", "cd ~/project").splitlines()
    assert "%" not in entry, "cron reads it as a line break"
    assert_two_nights(night, entry.split(maxsplit=5)[5], night.outside)


def test_the_systemd_service(night):
    service = dict(
        re.findall(r"(?m)^(\w+)=(.*)", block("unattended.md", "[Service]").replace("%h", str(night.outside)))
    )
    (night.outside / ".profile").write_text('PATH="$HOME/.local/bin:$PATH"\n')
    assert_two_nights(night, shlex.split(service["ExecStart"]), service["WorkingDirectory"])


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_units(reader):
    units = dict(re.findall(r"(?ms)^# (\S+)\n(.*?)(?=^#|\Z)", block("unattended.md", "[Service]")))
    for name, text in units.items():
        (reader.root / name).write_text(text)
    assert reader.types(f"systemd-analyze verify {' '.join(f'./{name}' for name in units)} 2>&1") == ""


class Machines:
    """Each job gets a new clone, a new home and a copy of the last job's cache."""

    def __init__(self, night, folder):
        self.night, self.folder, self.jobs = night, folder, 0
        night.commit({"nightly.sh": block("unattended.md", "git bundle")})
        self.origin, self.cache = folder / "origin", None
        night.git("clone", "-q", "--bare", ".", self.origin)

    def job(self, exits=0, script="sh nightly.sh"):
        self.jobs += 1
        night, machine = self.night, self.folder / f"machine{self.jobs}"
        night.git("clone", "-q", "--no-local", self.origin, machine / "clone")
        shutil.rmtree(night.root)
        if self.cache and self.cache.exists():
            self.cache.rename(machine / "state")
        night.root, self.cache = machine / "clone", machine / "state"
        night.env |= {"HOME": str(machine), "STATE": str(self.cache)}
        (step,) = re.findall(r"run: (.*nightly\.sh)", block("unattended.md", "runs-on"))
        night.types(step.replace("sh nightly.sh", script), exits)

    def push(self):
        self.night.types(re.search(r"run: (git push.*)", block("unattended.md", "runs-on"))[1])


def test_state_travels_from_one_machine_to_the_next(night, tmp_path):
    machines = Machines(night, tmp_path)
    machines.job()
    machines.push()
    machines.job()
    machines.job()  # Without a push, so only the cache has the last commit.
    assert night.subjects() == ["Fix 1", "Fix 3", "Fix 4"]
    status = night.status
    assert (status["iterations"], status["rejected"], status["cycles"], status["warnings"]) == (4, 1, 3, [])
    assert [each["id"] for each in status["open_questions"]] == ["Q1"]
    assert "Is it meant to fail?" in (night.root / ".perpetuum/nightly/escalations.md").read_text()
    assert "assert False" in night.git("show", f"{night.perpetuum('restore', '2').strip()}:test_it.py")
    assert night.git("status", "--porcelain") == ""

    machines.job(exits=3, script="sed 's/iterations 200/iterations 4/' nightly.sh | sh")
    assert len(night.turns) == 4
    machines.job(exits=3)
    assert night.status["reason"] == "max_iterations"


def test_a_refused_start_and_a_lost_cache_do_not_stop_later_nights(night, tmp_path):
    machines = Machines(night, tmp_path)
    machines.job(exits=2, script="sed 's/--check pytest/--check no-such-program/' nightly.sh | sh")
    machines.job()
    machines.push()
    shutil.rmtree(machines.cache)
    night.agent('write("another.txt", ""); report("COMPLETE", "Another")')
    machines.job()
    machines.push()
    assert night.subjects("origin/nightly") == ["Fix 1", "Another"]
