"""Make the README's two pictures: a comparison's figure, and the report's player. Needs Chromium."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import manetsim
from manetsim.report.page import write_report

FIGURES = Path(__file__).parent.parent / "docs" / "figures"
# Show only the player, with a message chosen that took several hops.
POSE = """<style>body > :not(#player), .note { display: none } body { margin: 0 auto } h2 { margin-top: 0.6rem }</style>
<script>byId("message").value = data.paths.findIndex(([, hops]) => hops.length > 3);
byId("message").dispatchEvent(new Event("change"))</script>"""


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, routers = (
            Path(scratch) / "village",
            ["spray-and-wait", "epidemic", "prophet", "maxprop", "frequent-contact", "predictive"],
        )
        manetsim.compare("village", routers, 4, {"router.predictive.price": [0.02, 0.1, 0.3]}, jobs=2, out=folder)
        write_report(folder)
        shutil.copy(folder / "figures" / "delivery-cost.png", FIGURES / "village.png")
        page = write_report(manetsim.run("swarm").save(Path(scratch) / "swarm"))
        page.write_text(page.read_text(encoding="utf-8") + POSE, encoding="utf-8")
        flags = "headless disable-gpu no-first-run disable-background-networking disable-component-update"
        flags += " hide-scrollbars window-size=1160,790"
        flags += " no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
        places = [f"--user-data-dir={scratch}/profile", f"--screenshot={FIGURES / 'player.png'}", page.as_uri()]
        subprocess.run(["chromium", *(f"--{flag}" for flag in flags.split()), *places], check=True, capture_output=True)


if __name__ == "__main__":
    main()
