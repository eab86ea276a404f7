"""The README's plot."""

import matplotlib
from matplotlib.figure import Figure

PEERS = {"over eager PyTorch": "#2a6fbb", "over torch.compile (Inductor)": "#e08a2e"}


def draw(speed_ups, title, path):
    """Saves a bar chart to `path`. `speed_ups` maps each name to its ratio for each peer."""
    figure = Figure(figsize=(10, 3), layout="constrained")
    axes = figure.subplots()
    for index, (peer, color) in enumerate(PEERS.items()):
        places = [place + 0.4 * index - 0.2 for place in range(len(speed_ups))]
        bars = axes.bar(places, [ratios[index] for ratios in speed_ups.values()], 0.4, label=peer, color=color)
        axes.bar_label(bars, fmt="%.1fx", fontsize=8)
    axes.axhline(1, color="gray", linewidth=0.8)
    axes.set_xticks(range(len(speed_ups)), list(speed_ups))
    axes.set_title(title, loc="left")
    axes.margins(y=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, ncols=2, loc="upper left")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "schemac"}):
        figure.savefig(path, metadata={"Date": None})
