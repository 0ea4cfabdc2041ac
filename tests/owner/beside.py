"""An owner and a colleague at work in and around a loop's checkout."""

import shlex

CHECK = "! grep -rqs '^bad' --include='*.txt' ."
SHARED = "".join(f"line {number}\n" for number in range(12))


class Beside:
    """The repository has an upstream, a colleague's clone, and a check and a commit hook that let the owner act."""

    def __init__(self, shop):
        self.shop, self.outside = shop, shop.root.with_name(f"{shop.root.name}-outside")
        self.outside.mkdir()
        self.quoted = shlex.quote(str(self.outside))
        self.mate = shlex.quote(str(self.outside / "mate"))
        shop.commit(
            {"shared.txt": SHARED, "app.txt": "app\n", "pkg/code.txt": "code\n", ".gitignore": "/pkg/local.cfg\n"}
        )
        origin = shlex.quote(str(self.outside / "origin"))
        shop.sh(f"git clone -q --bare . {origin}; git clone -q {origin} {self.mate}; git remote add origin {origin}")
        shop.sh("git fetch -q; git branch -qu origin/main")
        shop.hook("pre-commit", self._cue("hook"))
        self.check = f"{self._cue('checks')}; {CHECK}"

    def _cue(self, phase):
        file = shlex.quote(str(self.outside / phase))
        return f"if [ -e {file} ]; then mv {file} {file}.now; sh {file}.now; fi"

    def during(self, phase, script):
        """Runs `script` once, in the real checkout, in the middle of the next "checks" or "hook"."""
        start = f"unset $(git rev-parse --local-env-vars) GIT_AUTHOR_DATE; cd {shlex.quote(str(self.shop.root))}"
        (self.outside / phase).write_text(f"{start}\n{script}\ntrue\n")

    def is_waiting(self, phase):
        return (self.outside / phase).exists()

    def colleague(self, script, subject):
        self.shop.sh(f"cd {self.mate}; {script}; git add -A; git commit -qm {shlex.quote(subject)}; git push -q")

    @property
    def told(self):
        return "\n".join(self.shop.told)
