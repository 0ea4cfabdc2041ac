"""A month on the injected clock, once across each change of daylight saving, with three triggers and daily trouble."""

import json
import os
import re
import signal
import time
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from functools import partial
from itertools import cycle, pairwise
from multiprocessing import RawValue
from zoneinfo import ZoneInfo

from perpetuum.core.events import CycleStarted, Waited
from tests.endurance.github import Sender
from tests.endurance.ground import NAME
from tests.rig.worker import block

ZONE = ZoneInfo("Europe/Berlin")
CHANGES = {"spring": date(2026, 3, 29), "autumn": date(2026, 10, 25)}
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
TICK, MINUTE, HOUR, DAY = (timedelta(**{unit: 1}) for unit in ("microseconds", "minutes", "hours", "days"))
PER_HOUR = 6
STAND_IN = """\
#!/bin/sh
event=$(grep -oE 'event-[a-z]+-[0-9]+' | head -n 1)
{ read -r now; read -r trouble; } < "$HOME/now"
if rm "$HOME/kill" 2>/dev/null; then echo "$now killed" >> "$HOME/calls"; kill -9 $PPID; exit; fi
if [ -n "$trouble" ]; then echo "$now refused" >> "$HOME/calls"; printf '%s\\n' "$trouble"; exit 1; fi
echo "$now answered" >> "$HOME/calls"
echo "${event:-cron}" >> handled
printf '%s\\n' 'RESULT'
"""
"""For `claude -p`: the real program would not follow the injected clock."""


def run(ground):
    os.environ["TZ"] = ZONE.key
    time.tzset()
    stand_in = ground.root / "bin/claude"
    stand_in.write_text(STAND_IN.replace("RESULT", _result(block("COMPLETE"), is_error=False)))
    stand_in.chmod(0o755)
    troubles = [Month.usage_limit, Month.outage, Month.restart, Month.kill_in_a_turn, Month.burst, Month.redelivery]
    ground.random.shuffle(troubles)
    troubles = cycle(troubles)
    for season, change in CHANGES.items():
        month = Month(ground, change, ground.size(3, 30), troubles)
        month.play()
        yield season, ", ".join(f"{count} {what}" for what, count in month.check().items())


def _result(text, *, is_error):
    return json.dumps({"type": "result", "subtype": "success", "is_error": is_error, "result": text})


class Month:
    """It is the runner's clock too: a sleep skips ahead, and whatever is planned for that time happens."""

    def __init__(self, ground, change, days, troubles):
        self.random, self.home, self.repo, self.sender = (
            ground.random,
            ground.root / "home",
            ground.repository(),
            Sender(),
        )
        self.days = [change + DAY * (day - days // 2) for day in range(days)]
        self.plan, self.events, self.windows, self.limits, self.restarts = [], [], [], [], 0
        self._now, self._done = RawValue("q"), RawValue("i")
        for name in ("calls", "polled"):
            (self.home / name).write_text("")
        start = _local(self.days[0], 0, 0)
        weekly = range(days - 6, days - 3) if ground.full else ()
        for day in range(days):
            morning = start + DAY * day + HOUR * self.random.uniform(0.5, 9)
            self.deliver(morning + HOUR * self.random.uniform(0, 14))
            if day % 4 == 0:
                self.plan.append((morning, partial((self.home / "polled").write_text, self._event("poll"))))
            if day not in weekly:
                next(troubles)(self, morning)
            elif day == weekly[0]:
                self.usage_limit(morning, 2 * DAY, "weekly limit · resets %b %d, %I:%M%p")
        self.plan.append((_local(self.days[-1] + DAY, 2, 0), partial(self._signal, signal.SIGTERM)))
        self.plan.sort(key=lambda happening: happening[0])
        self._set(start)

    def now(self):
        return EPOCH + TICK * self._now.value

    def sleep(self, seconds, wake):
        end = self.now() + timedelta(seconds=seconds)
        while not wake():
            at, happen = self.plan[self._done.value]
            self._set(max(self.now(), min(at, end)))
            if at > end:
                return
            self._done.value += 1
            happen()

    def _set(self, moment):
        self._now.value = (moment - EPOCH) // TICK
        trouble = next((said for start, end, said in self.windows if start <= moment < end), "")
        (self.home / "now").write_text(f"{moment.isoformat()}\n{trouble}\n")

    def _signal(self, number, down_for=timedelta(0)):
        self._set(self.now() + down_for)
        os.kill(os.getpid(), number)

    def _event(self, kind):
        self.events.append(f"event-{kind}-{len(self.events)}")
        return self.events[-1]

    def deliver(self, at, again=None):
        event = again or self._event("hook")

        def send():
            assert self.sender.send(event, event) == (200 if again else 202)

        self.plan.append((at, send))
        return event

    def usage_limit(self, at, length=5 * HOUR, words="session limit · resets %I:%M%p"):
        resets = (at + length).replace(second=0, microsecond=0)
        said = f"You've hit your {resets.astimezone(ZONE).strftime(words)} ({ZONE.key})"
        self.windows.append((at, resets, _result(said, is_error=True)))
        self.limits.append((at, resets))
        self.deliver(at)
        self.deliver(at + HOUR)
        self.restart(at + 2 * HOUR, down_for=MINUTE)

    def outage(self, at):
        said = self.random.choice(["API Error: 529 Overloaded", "API Error: Connection error."])
        self.windows.append((at, at + MINUTE * self.random.uniform(10, 90), _result(said, is_error=True)))
        self.deliver(at)

    def restart(self, at, down_for=3 * HOUR):
        self.plan.append((at, partial(self._signal, signal.SIGKILL, down_for)))
        self.restarts += 1

    def kill_in_a_turn(self, at):
        self.plan.append((at, (self.home / "kill").touch))
        self.deliver(at)
        self.restarts += 1

    def burst(self, at):
        for _ in range(PER_HOUR + 3):
            self.deliver(at)

    def redelivery(self, at):
        event = self.deliver(at)
        self.restart(at + MINUTE, down_for=MINUTE)
        self.deliver(at + HOUR, again=event)

    def play(self):
        triggers = ("--cron", "30 2,14 * * *", "--webhook", self.sender.port, "--when", "cat ~/polled", "--poll", "2h")
        options = ("--name", NAME, "--host", "claude", "--judge", "never", "--max-per-hour", PER_HOUR)
        arguments = ("Handle the event", *options, *triggers)
        for _ in range(self.restarts):
            self.repo.perpetuum("run", *arguments, clock=self, exits=-signal.SIGKILL)
            arguments = ()
        self.repo.perpetuum("run", *arguments, clock=self, exits=130)

    def check(self):
        entries = list(self.repo.loop().entries())
        calls = [
            (datetime.fromisoformat(at), how) for at, how in re.findall(r"(\S+) (\S+)", self.repo.sh("cat ~/calls"))
        ]
        times, answers = [at for at, _ in calls], Counter(how for _, how in calls)
        cycles = [(at, event) for at, event, _ in entries if isinstance(event, CycleStarted)]
        handled = self.repo.sh("git show HEAD:handled").split()
        assert Counter(each for each in handled if each != "cron") == Counter(self.events)
        assert self.repo.committed_iterations() == list(range(1, len(cycles) + 1))
        assert len(cycles) == len(handled) == answers["answered"]

        waits = [
            (at, event.wait) for at, event, _ in entries if isinstance(event, Waited) and event.wait.kind != "trigger"
        ]
        for began, wait in waits:
            assert not [at for at in times if began < at < wait.until], f"The model was called during {wait}"
        for start, resets in self.limits:
            assert sum(start <= at < resets for at in times) == 1, f"The limit from {start} was probed"
            assert any(resets <= at < resets + MINUTE for at in times), f"The loop overslept {resets}"
        assert all(later - at > HOUR - MINUTE / 60 for at, later in zip(times, times[PER_HOUR:], strict=False))
        runs = {datetime.fromisoformat(event.mark): at for at, event in cycles if event.cycle.trigger == "cron"}
        assert len(runs) == handled.count("cron")
        return {
            "days": len(self.days),
            "events": len(self.events),
            "scheduled runs": len(runs),
            "more merged into the next": self._check_schedule(runs),
            "usage limits": len(self.limits),
            "outages": len(self.windows) - len(self.limits),
            "waits for the rate limit": sum(wait.kind == "rate_limit" for _, wait in waits),
            "restarts": self.restarts,
            "model calls": len(calls),
            "of them refused": answers["refused"],
        }

    def _check_schedule(self, runs):
        """Each time has one run, unless the next time came too before a usage limit was over."""
        slots = [_local(day, hour, 30) for day in self.days for hour in (2, 14)]
        slots = [slot - 30 * MINUTE if slot.astimezone(ZONE).hour == 3 else slot for slot in slots]  # 02:30 is skipped.
        merged = {slot for slot, after in pairwise(slots) if any(a <= slot and after <= b for a, b in self.limits)}
        assert runs.keys() == set(slots) - merged, runs.keys() ^ (set(slots) - merged)
        assert all(slot <= at < slot + 12 * HOUR for slot, at in runs.items())
        return len(merged)


def _local(day, hour, minute):
    return datetime(day.year, day.month, day.day, hour, minute, tzinfo=ZONE).astimezone(UTC)
