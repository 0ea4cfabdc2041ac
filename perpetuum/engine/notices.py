"""Short texts for an agent, from prompts that a loop may be too old to have locked."""

from perpetuum.core.prompts import render
from perpetuum.store.loop import Loop
from perpetuum.system.installation import templates_dir


def notice(loop: Loop, prompt: str, **values: object) -> str:
    shipped = {prompt: (templates_dir() / f"prompts/{prompt}.md").read_text(encoding="utf-8")}
    return render(shipped | loop.contract.prompts, prompt, **values)
