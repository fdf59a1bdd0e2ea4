"""A run's explanation in its report: the tables that `explain` prints, and a figure of the interventions."""

from emergentmac.analysis.sections import sections
from emergentmac.reports.canvas import BASELINES, LEARNED, UNTRAINED, Chart, errors, panels
from emergentmac.reports.runs import Run, Stat
from emergentmac.reports.sheets import Sheet


def explained(run: Run) -> list[Chart | Sheet]:
    tables = [
        Sheet(part.name, part.title, part.note, [dict(zip(part.columns, row, strict=True)) for row in part.rows], [run])
        for part in sections(dict(run.explanation))
    ]
    return [_scores(run), *tables]


def _scores(run: Run) -> Chart:
    explanation = run.explanation
    bars = [
        ("as learned", explanation["fitness"], LEARNED),
        *((f"{each['kind']} {each['direction']}", each["fitness"], UNTRAINED) for each in explanation["interventions"]),
        (f"its {explanation['rules']['count']} rules", explanation["rules"]["fitness"], BASELINES[1]),
    ]
    names, estimates, colours = zip(*bars, strict=True)
    stats = [Stat.of(estimate) or Stat(0.0) for estimate in estimates]
    figure, (axes,) = panels(1, [run])
    drawn = axes.barh(range(len(bars)), [stat.mean for stat in stats], xerr=errors(stats), color=colours)
    axes.bar_label(drawn, fmt="%.3f", padding=3, fontsize=8)
    axes.set_yticks(range(len(bars)), names)
    axes.set(xlabel="fitness", ylim=(len(bars) - 0.4, -0.6), xmargin=0.15)
    caption = "Fitness with 95% intervals. Where muting or shuffling a direction costs nothing, nobody listens to it."
    return Chart("listening", "What the messages are worth", caption, figure)
