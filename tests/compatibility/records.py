"""Every stored record and its fields, as the code has them today."""

import dataclasses
from datetime import UTC, datetime, timedelta
from enum import EnumType
from types import NoneType
from typing import Literal, get_args, get_origin, get_type_hints

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from perpetuum.core.contract import Contract
from perpetuum.core.events import EVENTS
from perpetuum.core.state import State
from perpetuum.gate.outcomes import RecordedTests
from perpetuum.ratchet.exclusions import Exclusions
from perpetuum.ratchet.pins import Pinned
from perpetuum.steering.ledger import Ledger
from perpetuum.store.formats import RENAMED_STATE, state_of_flat
from perpetuum.triggers.when import Health

MODELS = {kind.__name__: kind for kind in (Contract, State, Health, *EVENTS.values())}
"""What a file or a line holds. Other models are inside these."""
WRITTEN_WHOLE = (RecordedTests, Exclusions, Ledger, Pinned)
STORED_AS = {"Measurements": "Standing", "RecordedTests": "Known", "Exclusions": "Outside"}
"""The names that the samples have for records that were renamed since."""
FLAT_KEYS = {new: old for old, new in RENAMED_STATE.items()}
EXAMPLES = {
    str: "Q1",
    int: 7,
    float: 0.5,
    bool: True,
    timedelta: timedelta(seconds=90),
    datetime: datetime(2025, 1, 1, tzinfo=UTC),
}


def describe():
    """For each record and each of its fields: the default and the choices, where it has them."""
    found = {}
    for kind in (*WRITTEN_WHOLE, *(each for model in MODELS.values() for each in _parts(model) if _is_model(each))):
        found[STORED_AS.get(kind.__name__, kind.__name__)] = fields = {name: {} for name in _types(kind)}
        for name, default in _defaults(kind).items():
            fields[name]["default"] = {} if _is_model(type(default)) else to_jsonable_python(default)
        for name, annotation in _types(kind).items():
            for each in (annotation, *get_args(annotation)):
                if get_origin(each) is Literal:
                    fields[name]["choices"] = list(get_args(each))
                elif isinstance(each, EnumType):
                    fields[name]["choices"] = list(each)
    found["State"] = flat(found["State"] | {"plan": found.pop("PlanState"), "worker": found.pop("WorkerState")})
    return found


def flat(state):
    """As the samples have the state: in one piece."""
    fields = {**state, **state["plan"], **state["worker"]}
    return {FLAT_KEYS.get(key, key): value for key, value in fields.items() if key not in ("plan", "worker")}


def written(record):
    fields = record.model_dump(mode="json")
    return flat(fields) if isinstance(record, State) else fields


def read(name, fields):
    return state_of_flat(fields) if name == "State" else MODELS[name].model_validate(fields)


def filled(kind, default=None):
    """A value in which no field, at any depth, has its default. A default is not written."""
    origin, arguments = get_origin(kind), get_args(kind)
    if _is_model(kind):
        return kind(**{name: filled(each, _defaults(kind).get(name)) for name, each in _types(kind).items()})
    if origin is Literal or isinstance(kind, EnumType):
        return next(choice for choice in arguments or kind if choice != default)
    if origin is tuple:
        return tuple(filled(each) for each in arguments if each is not ...)
    if origin is dict:
        return {filled(arguments[0]): filled(arguments[1])}
    if NoneType in arguments:
        return filled(arguments[0])
    return not default if kind is bool else EXAMPLES[kind]


def _is_model(kind):
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def _parts(kind):
    yield kind
    for each in _types(kind).values() if _is_model(kind) else get_args(kind):
        yield from _parts(each)


def _types(kind):
    return (
        {name: each.annotation for name, each in kind.model_fields.items()} if _is_model(kind) else get_type_hints(kind)
    )


def _defaults(kind):
    if _is_model(kind):
        optional = {name: field for name, field in kind.model_fields.items() if not field.is_required()}
        return {name: field.get_default(call_default_factory=True) for name, field in optional.items()}
    return vars(kind()) if dataclasses.is_dataclass(kind) else kind._field_defaults
