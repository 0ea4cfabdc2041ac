"""Every stored record and its fields, as the code has them today."""

import dataclasses
from datetime import UTC, datetime, timedelta
from types import NoneType
from typing import Literal, get_args, get_origin, get_type_hints

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from perpetuum.core.contract import Contract
from perpetuum.core.events import EVENTS
from perpetuum.core.state import State
from perpetuum.gate.outcomes import Known
from perpetuum.ratchet.outside import Outside
from perpetuum.ratchet.pins import Pinned
from perpetuum.steering.ledger import Ledger
from perpetuum.triggers.when import Health

MODELS = {kind.__name__: kind for kind in (Contract, State, Health, *EVENTS.values())}
"""What a file or a line holds. Other models are inside these."""
WRITTEN_WHOLE = (Known, Outside, Ledger, Pinned)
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
        found[kind.__name__] = fields = {name: {} for name in _types(kind)}
        for name, default in _defaults(kind).items():
            fields[name]["default"] = {} if _is_model(type(default)) else to_jsonable_python(default)
        for name, annotation in _types(kind).items():
            for each in (annotation, *get_args(annotation)):
                if get_origin(each) is Literal:
                    fields[name]["choices"] = list(get_args(each))
    return found


def filled(kind, default=None):
    """A value in which no field, at any depth, has its default. A default is not written."""
    origin, arguments = get_origin(kind), get_args(kind)
    if _is_model(kind):
        return kind(**{name: filled(each, _defaults(kind).get(name)) for name, each in _types(kind).items()})
    if origin is Literal:
        return next(choice for choice in arguments if choice != default)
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
