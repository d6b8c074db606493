"""Tables and the chart."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from statistics import geometric_mean

STRICT_PEERS = ("clang", "gcc", "numba", "numpy")
GROUPS = {"R": "recurrences", "E": "element-wise", "S": "scalar", "B": "no select"}
MARKS = [("o", "#e08a1e"), ("^", "#444444"), ("s", "#3a9d5d"), ("D", "#b2403a")]


@dataclass(frozen=True)
class Row:
    """Nanoseconds per element for each peer, on one kernel and one kind of input."""

    name: str
    suite: str
    group: str
    pattern: str
    n: int
    ns: dict[str, float]

    def speed_up(self, subject: str, peer: str) -> float | None:
        """How many times as fast `subject` is as `peer`, which may be "best"."""
        rivals = STRICT_PEERS if peer == "best" else (peer,)
        times = [self.ns[rival] for rival in rivals if rival in self.ns]
        return min(times) / self.ns[subject] if times and subject in self.ns else None


def line(cells: Iterable[str], widths: Sequence[int]) -> str:
    return "| " + " | ".join(map(str.ljust, cells, widths)) + " |"


def header(titles: Sequence[str], widths: Sequence[int]) -> str:
    return line(titles, widths) + "\n" + line(("-" * width for width in widths), widths)


def table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(titles, *rows, strict=True)]
    return "\n".join([header(titles, widths), *(line(row, widths) for row in rows)])


def figure(value: float | None, unit: str = "") -> str:
    return "-" if value is None else f"{float(f'{value:.3g}'):g}{unit}"


class Times:
    """The table of times, which is printed a row at a time. The first peer is the subject."""

    def __init__(self, peers: Sequence[str]) -> None:
        self.peers = peers
        self.rivals = [*peers[1:2], "best"] if len(peers) > 2 else peers[1:]
        titles = ["kernel", "group", "data", *peers, *(f"vs {rival}" for rival in self.rivals)]
        self.widths = [21, 5, 6, *(max(7, len(title)) for title in titles[3:])]
        self.header = header(titles, self.widths)

    def line(self, row: Row) -> str:
        times = [figure(row.ns.get(peer)) for peer in self.peers]
        ratios = [figure(row.speed_up(self.peers[0], rival), "x") for rival in self.rivals]
        return line([row.name, row.group, row.pattern, *times, *ratios], self.widths)


def summary(rows: Sequence[Row], peers: Sequence[str]) -> str:
    """Geometric means of the first peer's speed-ups, and its worst beside the second peer."""
    subject, rivals = peers[0], [*peers[1:], "best"]
    parts: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        if row.speed_up(subject, rivals[0]):
            parts.setdefault((row.suite, row.group, str(row.n), row.pattern), []).append(row)
    lines = []
    for key, part in parts.items():
        means = []
        for rival in rivals:
            ratios = [ratio for row in part if (ratio := row.speed_up(subject, rival))]
            share = f" ({len(ratios)})" if 0 < len(ratios) < len(part) else ""
            means.append(figure(geometric_mean(ratios) if ratios else None, "x") + share)
        ratio, name = min((row.speed_up(subject, rivals[0]), row.name) for row in part)
        lines.append([*key, str(len(part)), *means, f"{figure(ratio, 'x')} {name}"])
    titles = ["suite", "group", "n", "data", "kernels", *(f"vs {rival}" for rival in rivals)]
    return table([*titles, f"worst vs {rivals[0]}"], lines)


def draw(rows: Sequence[Row], peers: Sequence[str], path: Path) -> None:
    """Charts each kernel's speed beside the second peer, on the first size and pattern."""
    import matplotlib
    from matplotlib.figure import Figure

    subject, baseline, *others = peers
    first = rows[0]
    shown = [row for row in rows if (row.n, row.pattern) == (first.n, first.pattern)]
    groups = {
        title: sorted(part, key=lambda row: row.speed_up(subject, baseline) or 0)
        for group, title in GROUPS.items()
        if (part := [row for row in shown if row.group == group and subject in row.ns])
    }
    chart = Figure(figsize=(8, 1.5 + 0.19 * len(shown)), layout="constrained")
    heights = [len(part) + 1 for part in groups.values()]
    panels = chart.subplots(len(groups), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, (title, part) in zip(panels, groups.items(), strict=True):
        places = range(len(part))
        gains = [(row.speed_up(subject, baseline) or 1) - 1 for row in part]
        axes.barh(places, gains, left=1, color="#2f6fb2", label=subject)
        for peer, (marker, colour) in zip(others, cycle(MARKS)):
            speeds = [row.speed_up(peer, baseline) or float("nan") for row in part]
            axes.scatter(speeds, places, s=14, marker=marker, color=colour, label=peer, zorder=3)
        axes.set_yticks(places, [row.name for row in part])
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_xscale("log", base=2)
        axes.set_ylim(-0.8, len(part) - 0.2)
        axes.xaxis.set_major_formatter(lambda x, _: f"{x:g}x" if x >= 1 else f"1/{1 / x:g}")
        axes.set_title(title, loc="left", fontsize=10)
        axes.tick_params(labelsize=8)
        axes.grid(axis="x", alpha=0.3)
    panels[0].legend(loc="lower right", fontsize=8)
    panels[-1].set_xlabel(f"speed beside {baseline}, {first.n:,} elements, {first.pattern} data")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "terna"}):
        chart.savefig(path, dpi=130)
