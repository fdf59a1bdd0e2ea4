"""A study's figure: its plots, under a heading that says how the protocols were trained."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from emergentmac.core.errors import UserError
from emergentmac.core.settings import choose
from emergentmac.reports.canvas import LINE_INCHES, MARKERS, NARROW_INCHES, Chart, add_legend, panels, shade, styled
from emergentmac.reports.plots import DRAW, Plot
from emergentmac.reports.runs import grouped
from emergentmac.reports.series import Result, selected
from emergentmac.reports.study import Study

GREYS = ("#000000", "#777777", "#aaaaaa")
DASHES = ("--", ":", "-.")
MAX_INCHES = 12


def draw(study: Study, results: Sequence[Result], notes: Sequence[str]) -> Chart:
    """`notes` join the heading."""
    plots = list(_plots(study, results))
    if not plots:
        raise UserError("No panel has a protocol to draw. The runs are kept: check the study's arms and baselines.")
    kinds = [DRAW[kind] for kind in dict.fromkeys(plot.panel.kind for plot in plots)]
    captions = {caption for _, _, caption in kinds}
    caption = " ".join(sorted(text for text in captions if not any(text in other for other in captions - {text})))
    size = max(size for _, size, _ in kinds)
    rows: list[dict[str, Any]] = []
    with styled():
        figure, axes = panels(len(plots), [], size, max(1, int(MAX_INCHES / size[0])))
        for each, plot in zip(axes, plots, strict=True):
            each.set_title(plot.title)
            rows += [{"plot": plot.title} | row for row in DRAW[plot.panel.kind][0](each, plot)]
        parts = [study.title, *_methods(results), " ".join(notes), caption]
        lines = [line for part in parts for line in textwrap.wrap(part, int(figure.get_figwidth() * 15))]
        figure.suptitle("\n".join(lines), x=0.01, ha="left", fontsize=8.5, color="black")
        figure.set_figheight(figure.get_figheight() + LINE_INCHES * len(lines))
        add_legend(figure)
    return Chart("figure", study.title, caption, figure, rows, max(NARROW_INCHES, 0.85 * size[0]))


def _plots(study: Study, results: Sequence[Result]) -> Iterator[Plot]:
    known = dict.fromkeys(kpi for x in results for kpis in x.runs[0].summary["protocols"].values() for kpi in kpis)
    looks: dict[str, dict[str, Any]] = {}
    for panel in study.panels:
        for kpi in panel.y:
            choose("y", kpi, known, " The runs are kept: correct the preset, and repeat the command.")
        for title, shown in selected(panel, results, study.baselines).items():
            for result in shown:
                looks.setdefault(result.label, _look(result, list(looks.values())))
            if panel.kind == "meanings":
                yield from (Plot(study, panel, title, "", [result], looks) for result in shown)
            elif shown:
                kpis = [""] if panel.kind == "table" else panel.y
                yield from (Plot(study, panel, title, kpi, shown, looks) for kpi in kpis)


def _look(result: Result, earlier: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Learned protocols are solid and coloured. Baselines are dashed, hollow and grey."""
    number = sum((look["linestyle"] == "-") == result.learned for look in earlier)
    look: dict[str, Any] = {"label": result.label, "linewidth": 1.2}
    if result.learned:
        return look | {"color": shade(number), "linestyle": "-", "marker": "o", "zorder": 3}
    colour, dash, marker = (cycle[number % len(cycle)] for cycle in (GREYS, DASHES, MARKERS))
    return look | {"color": colour, "linestyle": dash, "marker": marker, "markerfacecolor": "white"}


def _methods(results: Sequence[Result]) -> list[str]:
    """A line for each prior, with its learners and their budgets."""

    def learner(result: Result) -> str:
        helped = result.value("algorithm.guide_share")
        return result.runs[0].method["learner"] + " with an expert's help" * bool(helped)

    def budget(result: Result) -> str:
        seeds, unit = len(result.runs), result.runs[0].shown.unit
        return f"{seeds} seed{'s' * (seeds > 1)} of {result.value('episodes'):,} {unit}"

    lines, learned = [], [result for result in results if result.runs[0].method]
    for name, same in grouped(learned, lambda result: result.runs[0].shown.training).items():
        learners = {key: ", ".join(dict.fromkeys(map(learner, alike))) for key, alike in grouped(same, budget).items()}
        lines.append(f"{name}: {'; '.join(f'{names} ({spent})' for spent, names in learners.items())}.")
    return lines
