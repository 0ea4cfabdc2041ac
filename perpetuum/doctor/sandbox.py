"""What --sandbox needs."""

from collections.abc import Mapping

from perpetuum.doctor.findings import Finding, fault, note, ok
from perpetuum.execution.sandbox.probe import sandbox_problem
from perpetuum.hosts.table import agent_for, installed_hosts


def examine_sandbox(settings: Mapping[str, object]) -> Finding:
    hosts = [] if settings.get("agent_command") or settings.get("agent_acp") else installed_hosts()
    of_hosts = (agent_for(host, None).sandbox_problem() for host in hosts if settings.get("host") in (None, host))
    if problem := sandbox_problem() or next(filter(None, of_hosts), None):
        return (fault if settings.get("sandbox") else note)("--sandbox cannot start.", problem)
    return ok("--sandbox can start")
