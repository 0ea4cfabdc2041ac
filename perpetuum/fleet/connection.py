"""Connects to Temporal, under Temporal's own settings for the namespace, TLS and the API key."""

import asyncio
import os
from collections.abc import Awaitable
from functools import cache
from typing import TypeVar

from temporalio.client import Client
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.envconfig import ClientConfig
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode

from perpetuum.core.errors import FleetTrouble, Refused
from perpetuum.core.text import one_line, redact
from perpetuum.execution import tokens
from perpetuum.fleet.names import server_command

ANSWER_SECONDS = 5
SETTINGS = "Check TEMPORAL_NAMESPACE, TEMPORAL_API_KEY and the TEMPORAL_TLS settings."
_SILENT = (RPCStatusCode.UNAVAILABLE, RPCStatusCode.DEADLINE_EXCEEDED, RPCStatusCode.CANCELLED, RPCStatusCode.UNKNOWN)
T = TypeVar("T")


@cache
def _runtime() -> Runtime:
    """Its own log would repeat each failed poll."""
    return Runtime(telemetry=TelemetryConfig(logging=None), worker_heartbeat_interval=None)


async def connect(address: str, identity: str | None = None) -> Client:
    try:
        config = ClientConfig.load_client_connect_config(override_env_vars={**os.environ, **tokens.withheld()})
    except (RuntimeError, OSError, ValueError) as error:
        raise Refused(f"Temporal's settings cannot be read: {one_line(redact(str(error)))}. {SETTINGS}") from None
    config["target_host"] = address
    connecting = Client.connect(**config, identity=identity, runtime=_runtime(), data_converter=pydantic_data_converter)
    return await answer_of(address, connecting)


async def answer_of(address: str, call: Awaitable[T]) -> T:
    try:
        return await asyncio.wait_for(call, ANSWER_SECONDS)
    except (TimeoutError, RPCError, RuntimeError, ValueError) as error:
        said = one_line(redact(str(error)), 300)
        is_down = error.status in _SILENT if isinstance(error, RPCError) else not said or "tcp connect" in said
        if is_down or "dns error" in said:
            raise FleetTrouble(f"No Temporal server answers at {address}.", server_command(address)) from None
        raise FleetTrouble(f"The Temporal server at {address} turns us away: {said.rstrip('.')}. {SETTINGS}") from None
