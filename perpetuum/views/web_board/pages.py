"""The web board's HTML. Links start at the board's root, which only the server knows."""

from collections.abc import Mapping
from typing import Any

from minijinja import Markup

from perpetuum.core.assurance import DeclaredChange
from perpetuum.core.options import show_value
from perpetuum.core.work import Question
from perpetuum.liveness import limits_in_the_way, process_lives
from perpetuum.modes.findings import finding_in
from perpetuum.system.files import readable
from perpetuum.views import diffs, evidence, markup, words
from perpetuum.views.censor import Censor
from perpetuum.views.history import LoggedTurn
from perpetuum.views.overview import Overview
from perpetuum.views.watch import MOST_UNITS, Reading, particulars, plan_columns
from perpetuum.views.web_board import orders
from perpetuum.views.web_board.choices import choices_of
from perpetuum.views.web_board.courier import Reply
from perpetuum.views.web_board.past import Past

MOST_LOOPS_WITH_CARDS = 20
MOST_CARDS_OF_A_LOOP = 5
MOST_BLOCKED = 20
VERDICTS_A_PAGE = 30
EXHIBIT_BYTES = 200_000
CHANGE_BYTES = 2_000_000


class Pages:
    """For one thread. Each page is its title and the HTML of its <main>."""

    def __init__(self, root: str, *, read_only: bool) -> None:
        self._censor = Censor()
        self._environment = markup.html_environment(lambda text: self._censor(text))
        self._environment.debug = False  # An error would quote its variables, uncensored.
        self._common = {"root": Markup(root), "acts": not read_only}
        self._drawn: dict[str, tuple[Reading, Markup, Markup]] = {}
        self._past = Past()

    def whole(self, title: str, main: Markup, reply: Reply | None) -> str:
        return self._render("board.html", Censor(), title=title, main=main, reply=reply)

    def front(self, readings: Mapping[str, Reading]) -> tuple[str, Markup]:
        self._drawn = {key: self._entry(reading) for key, reading in readings.items()}
        cards = [cards for reading, _, cards in self._drawn.values() if reading.needs]
        count = sum(len(each.needs) for each in readings.values())
        main = self._render(
            "board_front.html",
            Censor(),
            count=count,
            cards=Markup("".join(cards[:MOST_LOOPS_WITH_CARDS])),
            more=len(cards[MOST_LOOPS_WITH_CARDS:]),
            rows=Markup("".join(row for _, row, _ in self._drawn.values())),
            loops=len(readings),
        )
        return f"({count}) Board" if count else "Board", main

    def loop(self, reading: Reading, before: int | None) -> tuple[str, Markup]:
        view = reading.view
        turns = view.recent(VERDICTS_A_PAGE) if before is None else self._past.before(view, before, VERDICTS_A_PAGE)
        plan = sorted(plan_columns(view).items(), key=lambda column: column[0] != "Active")
        return f"{view.name}: {view.label}", self._of_loop(
            "board_loop.html",
            reading,
            **_cards(reading, None),
            controls=None if view.damage else _controls(reading),
            crew=view.crew.rows(MOST_BLOCKED) or [(f"Worker {each.worker}", each.line) for each in view.crew.workers],
            plan=[(title, units[:MOST_UNITS], len(units)) for title, units in plan if units],
            proven={
                each.id for each in view.state.plan.units if (found := finding_in(each)) and found.result == "proven"
            },
            under_way=[each.turn.label for each in view.state.workers if each.turn and view.active],
            verdicts=[_verdict(each) for each in reversed(turns)],
            older=oldest if (oldest := min((each.iteration.number for each in turns), default=0)) > 1 else None,
            is_latest=before is None,
            pausing=words.PAUSING,
        )

    def iteration(self, reading: Reading, label: str) -> tuple[str, Markup] | None:
        view = reading.view
        if any(each.turn and each.turn.label == label for each in view.state.workers):
            verdict, shown = None, markup.close_up([], evidence.turn_files(view, label, EXHIBIT_BYTES))
        elif logged := self._past.labelled(view, label):
            verdict, exhibits = _verdict(logged), evidence.exhibits(view, logged.iteration, EXHIBIT_BYTES)
            shown = markup.close_up(particulars(view, logged), exhibits)
        else:
            return None
        main = self._of_loop("board_iteration.html", reading, label=label, verdict=verdict, shown=shown)
        return f"{view.name}: iteration {label}", main

    def change(self, reading: Reading, key: str) -> tuple[str, Markup]:
        """All of a test change, of which its question holds only the start."""
        view = reading.view
        question = next((each for each in view.state.open_changes if each.id == key), None)
        if question is None or question.change is None:
            return self.missing(f"Loop {view.name} has no test change {key} that waits for an answer.")
        diff, is_whole = evidence.whole_change(view, question.change, CHANGE_BYTES)
        asked = _question(reading, question) | ({"diff": diffs.runs(diff), "is_cut": not is_whole} if diff else {})
        return f"{view.name}: test change {key}", self._of_loop("board_change.html", reading, asked=asked)

    def missing(self, why: str) -> tuple[str, Markup]:
        return "Not here", self._render("board_missing.html", Censor(), why=why)

    def _entry(self, reading: Reading) -> tuple[Reading, Markup, Markup]:
        if (drawn := self._drawn.get(reading.key)) and drawn[0] is reading:
            return drawn
        cards = Markup("")
        if reading.needs:
            cards = self._of_loop("board_needs.html", reading, **_cards(reading, MOST_CARDS_OF_A_LOOP))
        return reading, self._of_loop("board_row.html", reading), cards

    def _of_loop(self, name: str, reading: Reading, **values: Any) -> Markup:
        view = reading.view
        loop = {
            "key": reading.key,
            "href": Markup(f"{self._common['root']}loops/{reading.key}/"),
            "name": view.name,
            "path": readable(str(view.folder)),
            "repository": readable(reading.home.root.name),
            "born": "" if view.damage else orders.birth_of(view.contract),
            "offset": reading.offset,
            "needs": len(reading.needs),
        }
        return self._render(name, view.censor, view=view, it=loop, **values)

    def _render(self, name: str, censor: Censor, **values: Any) -> Markup:
        self._censor = censor
        return Markup(self._environment.render_template(name, **self._common, **values))


def _cards(reading: Reading, most: int | None) -> dict[str, Any]:
    view = reading.view
    questions = () if view.damage else view.state.open_questions
    others = [each for each in reading.needs if each.kind not in ("question", "consent")]
    return {
        "questions": [_question(reading, each) for each in questions[:most]],
        "others": [
            {"text": each.text, "command": each.command, "going_on": each.command == view.go_on and _going_on(reading)}
            for each in others[:most]
        ],
        "left_out": len(questions[most:]) + len(others[most:]) if most else 0,
    }


def _question(reading: Reading, question: Question) -> dict[str, Any]:
    view, (choices, remark) = reading.view, choices_of(question)
    return {
        "id": question.id,
        "kind": "Test change" if question.change else "Consent" if question.action else "Question",
        "asked": orders.fingerprint(question),
        "text": question.text,
        "context": view.quoting(question.context),
        "action": question.action,
        **(_diff(view, question.change) if question.change else {"diff": None, "is_cut": False}),
        "choices": [each._asdict() for each in choices],
        "remark": view.quoting(remark),
        "is_yes_or_no": question.takes_yes_or_no,
        "command": view.commands.answer(question),
    }


def _diff(view: Overview, change: DeclaredChange) -> dict[str, Any]:
    """One that was cut ends in a line of ours. The card says that beside its buttons instead."""
    shown = change.diff.rpartition("\n")[0] if change.is_cut else change.diff
    return {
        "diff": diffs.runs(view.censor(shown)),
        "is_cut": change.is_cut,
        "for_all": change.diff_command(view.git),
    }


def _going_on(reading: Reading) -> dict[str, Any]:
    view, state = reading.view, reading.view.state
    if state.in_session and orders.needs_run(view.loop, state):
        label = "Start again with a runner"
    else:
        label = "Resume" if state.phase == "paused" and process_lives(state.driver) else "Start again"
    limits = [
        (key, orders.LIMITS[key], show_value(getattr(view.settings, key)))
        for key in limits_in_the_way(view.loop, state)
    ]
    return {"label": label if state.driver else "Start", "limits": limits}


def _controls(reading: Reading) -> dict[str, Any]:
    view = reading.view
    has_a_card = any(each.command == view.go_on for each in reading.needs)
    return {
        "going_on": view.go_on and not has_a_card and _going_on(reading),
        "nudge": view.state.reason != "completed",
        "cancel": view.phase != "ended",
    }


def _verdict(logged: LoggedTurn) -> dict[str, Any]:
    iteration = logged.iteration
    return {
        "label": iteration.label,
        "number": iteration.number,
        "tone": logged.tone,
        "word": logged.word,
        "item": logged.about,
        "summary": iteration.summary,
        "remark": iteration.refusal.reason if iteration.refusal else logged.claim,
        "figures": words.figures(iteration),
    }
