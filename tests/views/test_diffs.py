import difflib
import random

from perpetuum.views import diffs

LOOK_ALIKES = ["-- comment", "++ i", "- a/x", "@@ -1 +1 @@", "diff --git a b", "index 1", "", " ", "\\ x", "plain"]


def test_each_line_is_what_its_hunk_makes_it_wherever_the_diff_is_cut():
    chance = random.Random(1)
    for _ in range(100):
        lines, kinds = [], []
        for name in "abc":
            old, new = (chance.choices(LOOK_ALIKES, k=chance.randrange(8)) for _ in range(2))
            one = list(difflib.unified_diff(old, new, name, name, lineterm="", n=chance.randrange(3)))
            signs = {"+": "added", "-": "removed", " ": "same", "@": "hunk"}
            lines += one
            kinds += ["meta" if at < 2 else signs[line[0]] for at, line in enumerate(one)]
        cut = chance.randrange(len(lines) + 1)
        assert list(diffs.classified("\n".join(lines))) == list(zip(kinds, lines, strict=True))
        found = diffs.classified("\n".join([*lines[:cut], "[the rest is left out]"]))
        assert [line.kind for line in found] == [*kinds[:cut], "meta"]


def test_a_hunk_that_breaks_off_does_not_swallow_the_next_file():
    diff = "@@ -1,9 +1,9 @@\n--- comment\n\\ No newline\n+++ i\n"
    diff += "diff --git a/b b/b\n--- a/b\n+++ b/b\n@@ -1 +1 @@\n-x\n+y\n"
    assert diffs.changed_lines(diff) == ["--- comment", "+++ i", "-x", "+y"]
    assert diffs.runs(diff)[4:6] == [("file", "diff --git a/b b/b"), ("meta", "--- a/b\n+++ b/b")]
