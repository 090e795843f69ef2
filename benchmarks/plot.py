"""Draws docs/images/fleet.svg from the fleet's rows in build/bench.json. Install matplotlib first."""

import json
import re
from pathlib import Path

from matplotlib import pyplot

SHOWN = {
    "peak memory": "Peak memory",
    "restart": "Restart until all are back",
    "revocation to 99%": "Revocation to 99%",
}


def main():
    results = json.loads(Path("build/bench.json").read_text())
    pyplot.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "fleet"}
    figure, panels = pyplot.subplots(1, len(SHOWN), figsize=(10, 3), layout="constrained")
    for panel, (name, title) in zip(panels, SHOWN.items(), strict=True):
        rows = [each for each in results if re.fullmatch(rf"[\d,]+ hosts: {re.escape(name)}", each["name"])]
        sizes = [int(each["name"].split()[0].replace(",", "")) for each in rows]
        for field, label, style in (("figure", "Hub", "o-"), ("baseline", "Do-nothing server", "s--")):
            panel.plot(sizes, [each[field] for each in rows], style, label=label)
        panel.set(title=title, xlabel="Hosts", ylabel=rows[0]["unit"], xscale="log", ylim=(0, None))
        panel.set_xticks(sizes, [f"{size:,}" for size in sizes])
    panels[0].legend()
    figure.savefig("docs/images/fleet.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
