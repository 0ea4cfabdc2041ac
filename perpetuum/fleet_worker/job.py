"""The process of one job. The end of its input tells it to stop, so it also hands in when the service is killed."""

import io
import sys
import threading
from contextlib import suppress
from pathlib import Path

from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_delay, wait_exponential

from perpetuum.core.errors import ForgeTrouble, Interrupted, Obstacle, Refused
from perpetuum.core.events import ConsentUsed, Warned
from perpetuum.core.file_kinds import names_dependencies
from perpetuum.core.text import one_line, redact
from perpetuum.core.waits import rest_after
from perpetuum.engine.custody import Custody
from perpetuum.engine.gate_kit import GateKit
from perpetuum.fleet import names, parcel
from perpetuum.fleet.parcel import Result
from perpetuum.fleet_worker import replica
from perpetuum.fleet_worker.bench import Bench, free_bench, home_of
from perpetuum.fleet_worker.messages import Errand, Health, Unfit, Update
from perpetuum.fleet_worker.preparing import prepare
from perpetuum.fleet_worker.working import Shift
from perpetuum.ratchet import item_branches, parcels
from perpetuum.ratchet.objects import Objects
from perpetuum.ratchet.remote import Declined
from perpetuum.store.loop import Loop
from perpetuum.system.clock import Clock, within
from perpetuum.views import words

UPDATE_SECONDS = 1
DELIVERY_SECONDS = 600
PUSH_SECONDS = 120
REFUSALS = 4
LATEST = "refs/perpetuum-fleet-latest"
"""Tells the next fetch what this clone has already."""


class JobProcess:
    def __init__(self, errand: Errand, clock: Clock) -> None:
        self._errand, self._clock, self._ref = errand, clock, names.ref_of(errand.job)
        self._update = Update(spend=errand.spent_before)
        self._speaking = threading.Lock()
        self.stopped = threading.Event()

    def run(self) -> None:
        try:
            with free_bench(self._errand.url, self.stopped.is_set) as bench, bench.in_use():
                self._do_on(bench)
        except (ForgeTrouble, Obstacle, OSError) as fault:
            self._tell(unfit=one_line(redact(str(fault)), 700))
        except Interrupted:
            self._tell(unfit="It was stopped.")
        self._tell(is_last=True)

    def _do_on(self, bench: Bench) -> None:
        errand, exchange = self._errand, bench.exchange
        objects = Objects(exchange.git, bench.root / ".git/perpetuum")
        tip, handed_in = self._tip_after_grace(bench, objects)
        if tip is None or not item_branches.is_ancestor(exchange.git, errand.order, tip):
            return self._tell(line="was called back")
        if parcel.RESULT in handed_in:
            return self._tell(line="has its result already")
        try:
            order = replica.order_in(files := parcels.unpack(objects, errand.order))
            slot = replica.replicate(bench.root, order, files, errand, self._clock)
            turn = slot.state.worker.turn
            assert turn
            self._tell(line=f"{slot.state.item}, {'the gate of ' * turn.ended}{words.turn_name(turn)}")
            kit = GateKit(Custody(slot, marked=True), self.stopped.is_set)
            prepare(bench, kit, order.tree, turn.label)
        except (Unfit, Refused) as fault:
            return self._tell(unfit=one_line(redact(str(fault)), 700))
        title = f"Claim of {errand.rules.name} at {self._clock.now().isoformat()}"
        if not exchange.swap(self._ref, tip, claim := parcels.pack(objects, title, tip, {parcel.CLAIM: b""})):
            raise Obstacle("Another machine was quicker.")
        shift = Shift(kit, turn, order.tree, errand.spent_before)
        if tip != errand.order:
            shift.forfeit_consents()
        self._work(shift, slot, claim)
        shift.shelve_left_out(self._shelf, errand.rules.name)
        result = self._with_rest(shift.result(errand.rules.name), slot)
        if result.obstacle or any(map(names_dependencies, objects.diff(order.tree, result.tree))):
            bench.note_proved("")
        change = result.verdict and result.verdict.change
        trees = (result.tree, *((change.before, change.after) if change else ()))
        files = shift.files() | {parcel.RESULT: result.model_dump_json(exclude_defaults=True).encode()}
        try:
            is_ours = self._deliver(bench, claim, parcels.pack(objects, f"Result {errand.job}", claim, files, trees))
        except Declined as refusal:
            result = self._left_behind(objects, result, order.tree, refusal)
            files = {parcel.RESULT: result.model_dump_json(exclude_defaults=True).encode()}
            is_ours = self._deliver(bench, claim, parcels.pack(objects, f"Result {errand.job}", claim, files))
        return self._tell(line=_in_words(result) if is_ours else "is no longer ours, so its result is dropped")

    def _tip_after_grace(self, bench: Bench, objects: Objects) -> tuple[str | None, dict[str, bytes]]:
        """After a long outage of the server, the machine that had the job is alive, and has just been told to stop."""
        is_over = within(self._errand.grace)
        while True:
            tip = bench.exchange.collect(self._ref, LATEST)
            files = parcels.unpack(objects, tip) if tip else {}
            if parcel.CLAIM not in files or is_over():
                return tip, files
            self._clock.sleep(UPDATE_SECONDS, self.stopped.is_set)

    @property
    def _shelf(self) -> Path:
        return home_of(self._errand.url) / "left-out" / self._errand.job

    def _left_behind(self, objects: Objects, result: Result, given: str, refusal: Declined) -> Result:
        """The remote would refuse another machine's too, so the item is given up."""
        self._shelf.mkdir(parents=True, exist_ok=True)
        patch = self._shelf / "attempt.patch"
        objects.git.run("diff-tree", "-r", "-p", "--binary", f"--output={patch}", given, result.tree, "--")
        note = Warned(text=f"{redact(str(refusal))} The attempt is saved on {result.machine}, in {patch}")
        return Result(
            machine=result.machine,
            tree=given,
            spend=result.spend,
            obstacle="The fleet's remote does not take its work, which may be too large or hold a key",
            is_dispute=True,
            told=parcel.as_told([*(each for each in result.events if isinstance(each, ConsentUsed)), note]),
        )

    def _work(self, shift: Shift, slot: Loop, claim: str) -> None:
        over = threading.Event()

        def report() -> None:
            self._tell(stage="gate" if slot.state.worker.awaits_gate else "working", spend=shift.spend, claim=claim)

        def keep_reporting() -> None:
            while not over.wait(UPDATE_SECONDS):
                with suppress(OSError, ValueError):  # The agent's output is being replaced.
                    report()

        report()
        (reporter := threading.Thread(target=keep_reporting, daemon=True)).start()
        try:
            shift.work()
        finally:
            over.set()
            reporter.join()
        report()

    def _with_rest(self, result: Result, slot: Loop) -> Result:
        """Told before the result is in, or this machine would get the item's next job."""
        rest = result.outage and rest_after(result.outage, self._errand.health.rest, self._clock.now())
        if result.outage or result.turn_ended:
            self._tell(health=Health(rest=rest, absent=slot.state.absent))
        return result.model_copy(update={"rest": rest})

    def _deliver(self, bench: Bench, claim: str, commit: str) -> bool:
        """It is paid for, so even a job that was told to stop tries once."""
        refusals: list[bool] = []

        def push() -> bool:
            bench.exchange.stop = within(PUSH_SECONDS)
            try:
                return bench.exchange.swap(self._ref, claim, commit)
            except (ForgeTrouble, Interrupted) as fault:
                why = str(fault) or "The remote does not answer."
                self._tell(trouble=f"{self._errand.rules.name} cannot hand in its result. {why}")
                refusals.append(isinstance(fault, Declined))
                raise (Declined if refusals[-1] else ForgeTrouble)(why) from None

        def is_hopeless(tries: RetryCallState) -> bool:
            return stop_after_delay(DELIVERY_SECONDS)(tries) or self.stopped.is_set() or sum(refusals) >= REFUSALS

        return Retrying(
            retry=retry_if_exception_type(ForgeTrouble),
            stop=is_hopeless,
            wait=wait_exponential(max=15),
            sleep=lambda seconds: self._clock.sleep(seconds, self.stopped.is_set),
            reraise=True,
        )(push)

    def _tell(self, **news: object) -> None:
        with self._speaking, suppress(OSError):  # The service may be gone.
            update = self._update.model_copy(update=news)
            self._update = update.model_copy(update={"line": "", "health": None})
            print(update.model_dump_json(exclude_defaults=True), flush=True)


def _in_words(result: Result) -> str:
    if verdict := result.verdict:
        return f"handed in: {verdict.refusal.reason if verdict.refusal else 'it passes the gate'}"
    return f"handed in: {result.obstacle or ('the turn' if result.turn_ended else 'an unfinished turn')}"


def main(clock: Clock) -> None:
    source = io.FileIO(sys.stdin.fileno())  # A thread that waits in a buffered one would hold up the exit.
    job = JobProcess(Errand.model_validate_json(source.readline()), clock)

    def await_the_end() -> None:
        source.read()
        job.stopped.set()

    threading.Thread(target=await_the_end, daemon=True).start()
    job.run()
