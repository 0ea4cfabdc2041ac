"""An assistant's `run`: the owner is shown the contract, and their yes starts that one."""

import re
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256

import click

from perpetuum.cli import rights
from perpetuum.cli.banner import banner
from perpetuum.cli.context import Assistant
from perpetuum.cli.draft import named_file
from perpetuum.cli.launch import Launch
from perpetuum.cli.package import stated_in_files
from perpetuum.cli.views import HOST_BYTES
from perpetuum.core.errors import PerpetuumError, Refused
from perpetuum.core.options import option, show_value
from perpetuum.engine.ticket_sources import parts_of
from perpetuum.store import offer
from perpetuum.store.catalog import loops_in
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.views.censor import Censor

ASK = (
    "The owner has been shown this contract. Ask whether to start it, and end your turn. "
    "If their next message is a plain yes, run the same command without --dry-run."
)
ALONE = (
    "From a host's shell, only the main agent's `perpetuum run` with no path and nothing else on the line starts "
    "a loop, after the owner's yes."
)


def start_on_a_yes(launch: Launch, assistant: Assistant, given: Mapping[str, object], *, dry_run: bool) -> int:
    context, home = launch.context, assistant.home
    typed_over = {key: value for key, value in stated_in_files(context, given).items() if key in given}
    objection = rights.objection_to(launch.contract.settings, _has_run(launch), typed_over)
    if objection and not dry_run:
        raise rights.refusal(assistant, objection)
    if not launch.earlier and (twin := _at_the_same_task(launch)):
        raise Refused(f"Loop {twin.name} has this task already, and is {twin.state.phase}. Nothing more was started.")
    if home and not dry_run and _started(launch, home):
        return 0
    require_harmless_rehearsal(launch, assistant)
    launch.go(dry_run=True, detach=True)
    command = "".join(assistant.for_owner.rsplit(" --dry-run", 1)) if dry_run else assistant.for_owner
    if objection:
        advice = f"Only the owner may {objection}. The owner can type this:\n{command}"
    elif home and _offered(launch, assistant, home, command):
        advice = ASK
    else:
        advice = f"{ALONE} Or the owner can type this:\n{command}"
    if not dry_run:
        raise Refused(f"Nothing was started. {advice}")
    click.echo(f"\n{advice}", err=True)
    return 0


def require_harmless_rehearsal(launch: Launch, assistant: Assistant) -> None:
    """In a hook no sandbox or permission holds, and even a dry run would act on these."""
    context, settings, earlier = launch.context, launch.contract.settings, _has_run(launch)
    if assistant.home is None:
        return
    if settings.host_arg != (earlier.settings.host_arg if earlier else ()):
        raise rights.refusal(assistant, "give --host-arg")
    if settings.tickets and not earlier and parts_of(settings.tickets)[0] == "command":
        raise rights.refusal(assistant, "read tickets from a command")
    if settings.task_file and not earlier:
        files = (named_file(folder, settings.task_file).resolve() for folder in (context.cwd, context.place.root))
        if any(file.exists() and not file.is_relative_to(context.place.root) for file in files):
            raise rights.refusal(assistant, "take the task from a file outside the checkout")


def _at_the_same_task(launch: Launch) -> Loop | None:
    for loop in loops_in(launch.context.place, launch.context.clock):
        with suppress(PerpetuumError):
            if loop.state.driver and loop.state.phase != "ended" and loop.contract.task == launch.contract.task:
                return loop
    return None


def _has_run(launch: Launch) -> Loop | None:
    """The loop that goes on, unless it was only imported."""
    return launch.earlier if launch.earlier and launch.earlier.state.worker.position else None


def _started(launch: Launch, home: Place) -> bool:
    """One yes is one start. A start that is refused, say for a missing program, does not use it up."""
    accepted = _standing(launch, home)
    if not (accepted and accepted.accepted_in and offer.withdraw(home)):
        return False
    try:
        launch.go(dry_run=False, detach=True)
    except Refused:
        offer.save(home, accepted)
        raise
    return True


def _offered(launch: Launch, assistant: Assistant, home: Place, command: str) -> bool:
    context, contract, driver = launch.context, launch.contract, launch.driver
    earlier = launch.earlier.state if launch.earlier else None
    shown = banner(context, contract, driver.kind, driver.host, earlier, launch.tickets)
    shown = re.sub(r"\A(perpetuum: loop \S+) (start|continue)s", r"\1 would \2", shown)
    named = set(re.findall(r"--[\w-]+", f"{shown} {command}"))
    unnamed = (key for key in contract.sources if option(key) not in named)
    if rest := ", ".join(f"{option(key)} {show_value(getattr(contract.settings, key))}" for key in unnamed):
        shown += f"\n  {'Also':<8}{rest}"
    shown = Censor(contract.settings)(f"{shown}\nNothing has started. Say yes to start it detached, as: {command}")
    if len(shown.encode(errors="replace")) > HOST_BYTES:
        raise rights.refusal(assistant, "start a contract that is too long to show here")
    assistant.contract = shown
    before = _standing(launch, home)
    if context.session and not (before and before.accepted_in):  # A second look at it does not undo a yes.
        offer.save(home, offer.Offer(context.session.session, _fingerprint(launch), context.clock.now()))
    return True


def _standing(launch: Launch, home: Place) -> offer.Offer | None:
    context = launch.context
    found = context.session and offer.standing(home, context.session.session, context.clock.now())
    return found if found and found.fingerprint == _fingerprint(launch) else None


def _fingerprint(launch: Launch) -> str:
    terms = launch.contract.model_dump(exclude={"created_at", "sources"})
    return sha256(ascii((terms, launch.driver.host, launch.context.place.root)).encode()).hexdigest()
