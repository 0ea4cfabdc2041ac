"""Rust and Go, whose tools fetch what they need by themselves."""

import re
import shlex

from perpetuum.onboarding.stacks.base import Suggestions


def suggest(found: Suggestions) -> None:
    if found.has("Cargo.toml"):
        is_workspace = "workspace" in found.table("Cargo.toml")
        found.checks["cargo test --workspace" if is_workspace else "cargo test"] = "from Cargo.toml"
        found.locks += filter(None, [found.nearest("Cargo.lock")])
    modules = re.findall(r'(?m)^\s*(?:use\s+)?"?(\.(?:/[^\s"]*)?)"?\s*(?://.*)?$', found.text("go.work"))
    if modules or found.has("go.mod") or (found.nearest("go.mod") and found.has("*.go")):
        packages = shlex.join(f"{module.rstrip('/')}/..." for module in modules or ["."])
        reason = "from go.work" if modules else "from go.mod"
        found.checks |= {f"go test {packages}": reason}
        if re.search(r"\bgo[- ]vet\b|golangci-lint", found.at_commit):
            found.left_out.append("go vet is left to your pre-commit hook.")
        else:
            found.checks[f"go vet {packages}"] = reason
        found.locks += filter(None, [found.nearest("go.sum")])
