"""Self-contained HTML pages, with tables and plots."""

import base64
from collections.abc import Callable, Mapping, Sequence
from html import escape

from matplotlib.figure import Figure

from spkrec.evaluation.metrics import Detection
from spkrec.reporting import plots
from spkrec.reporting.files import PAGE_START
from spkrec.reporting.findings import Finding, finding_text
from spkrec.reporting.tables import (
    THRESHOLDS,
    Cells,
    Summary,
    evaluation_tables,
    sessions_note,
    unsupported_note,
    validation_table,
)

STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff; max-width: 68rem; margin: 2rem auto;
       padding: 0 1rem }
h2 { font-size: 1.15rem; margin: 2rem 0 .3rem }  p { margin: .3rem 0; color: #555 }  summary { margin-top: 2rem }
div { overflow-x: auto }  img { max-width: 100% }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem; text-align: right; white-space: nowrap; border-bottom: 1px solid #ddd }
th:first-child, td:first-child { text-align: left }
"""
Plot = tuple[str, str, Callable[[Mapping[str, Detection]], Figure]]  # a heading, a caption, and what draws it
PLOTS = (
    ("DET curves", "Lower and further left is better. Dots mark the equal error rates.", plots.det),
    ("Score distributions", "Each class is scaled to the same area.", plots.score_distributions),
    (
        "Calibration",
        "The cost of treating scores as log-likelihood ratios, against the least that any threshold gives. "
        "A gap between them is what calibration can remove.",
        plots.bayes_error,
    ),
)
VALIDATION = (
    "From here on, each score is taken as the natural logarithm of a likelihood ratio, so calibrate it first. "
    "Cllr is 0 for a perfect system, and 1 for one that says nothing. Evidence misleads if it supports the wrong "
    "side: a target's ratio is below 1, or a non-target's is above 1."
)
VALIDATION_PLOTS = (
    (
        "Tippett plot",
        "For each ratio, the share of targets with that ratio or less, and of non-targets with that ratio or more. "
        "Where the curves meet the vertical line, they show the misleading evidence.",
        plots.tippett,
    ),
    (
        "Empirical cross-entropy",
        "What is still unknown after the evidence, at each prior. The ratios help wherever their curve is below that "
        "of no evidence. At even odds it gives Cllr, and the best calibration gives minCllr.",
        plots.cross_entropy,
    ),
)


def evaluation_page(summaries: Sequence[Summary], systems: Mapping[str, Detection], title: str = "") -> str:
    shown = evaluation_tables(summaries)
    thresholds = shown.pop(THRESHOLDS)
    parts = [
        f"<p>Intervals come from resampling speakers. Costs are normalised. {escape(unsupported_note(summaries))}</p>",
        f"<p>{escape(sessions_note(summaries))}</p>",
    ]
    parts += [f"<h2>{escape(heading)}</h2>{_table(table)}" for heading, table in shown.items()]
    parts += _plots(PLOTS, systems)
    parts.append(f"<h2>The scores as likelihood ratios</h2><p>{VALIDATION}</p>{_table(validation_table(summaries))}")
    parts += _plots(VALIDATION_PLOTS, systems)
    parts.append(f"<details open><summary>{THRESHOLDS}</summary>{_table(thresholds)}</details>")
    return _page(title or "Speaker recognition results", parts)


def system_page(paragraphs: Sequence[str], audit: Sequence[Finding], curves: Mapping[str, Detection]) -> str:
    """`curves` holds the held-out scores of the system first, and then those of the cosine."""
    parts = [f"<p>{escape(paragraph)}</p>" for paragraph in paragraphs]
    parts += _plots(PLOTS, curves, calibrated=1) if curves else []
    if audit:
        items = "".join(f"<li>{escape(finding_text(finding))}</li>" for finding in audit)
        parts.append(f"<h2>Labels that seem wrong</h2><ul>{items}</ul>")
    return _page("What to expect of this system", parts)


def _page(title: str, parts: list[str]) -> str:
    body = "\n".join([f"<h1>{escape(title)}</h1>", *parts])
    return f"{PAGE_START}{escape(title)}</title><style>{STYLE}</style></head><body>{body}</body></html>\n"


def _plots(wanted: Sequence[Plot], systems: Mapping[str, Detection], calibrated: int | None = None) -> list[str]:
    """Calibration is drawn only for the first `calibrated` systems."""
    parts = []
    for heading, caption, draw in wanted:
        chosen = dict(list(systems.items())[:calibrated]) if draw is plots.bayes_error else systems
        image = base64.b64encode(plots.render(draw(chosen), "svg")).decode()
        parts.append(f'<h2>{heading}</h2><p>{caption}</p><img alt="{heading}" src="data:image/svg+xml;base64,{image}">')
    return parts


def _table(table: Cells) -> str:
    tags = ["th"] + ["td"] * (len(table) - 1)
    rows = ("".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) for tag, row in zip(tags, table, strict=True))
    return "<div><table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table></div>"
