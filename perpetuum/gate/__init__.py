"""The steps that an attempt must pass, cheapest first."""

from perpetuum.gate import checks, guards, judge, metric, proof
from perpetuum.gate.trial import Step

GUARDING: tuple[Step, ...] = (guards,)
MEASURING: tuple[Step, ...] = (checks, metric)
"""These run the owner's commands, which may change the tree."""
READING: tuple[Step, ...] = (proof, judge)
STEPS = (*GUARDING, *MEASURING, *READING)
