"""The figures. Each function returns a matplotlib Figure and touches no global state."""

import io
import logging
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import LogLocator
from scipy.special import entr, expit, ndtri

from spkrec.arrays import Array
from spkrec.diarization.turns import Voice
from spkrec.errors import first_few
from spkrec.evaluation.metrics import Detection, OperatingPoint
from spkrec.evaluation.sweep_summary import IN_DOMAIN_PLDA, Point
from spkrec.reporting.fonts import fonts_for

log = logging.getLogger(__name__)

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", ":", "-.")
BASELINE_SHADES, BASELINE_DASHES = ("0.25", "0.6"), ("--", "--", ":", "-.", (0, (8, 2, 1, 2, 1, 2)))
MARKERS = "osD^vP*X"
PANEL_INCHES, ROW_INCHES = 0.8, 0.3  # the height of a timeline's title and scale, and of each speaker
WIDE_RANGE = 4  # a baseline that is so many times worse would squeeze the curves together, on a linear scale
CURVE_POINTS = 500  # more cannot be told apart in a small panel
DET_TICKS = (0.001, 0.01, 0.1, 0.5, 1, 2, 5, 10, 20, 40, 60, 80, 95)


def render(figure: Figure, suffix: str) -> bytes:
    """The figure's bytes, the same on every run. Users' names stay text: no dollar sign starts a formula."""
    texts = figure.findobj(Text)
    families, missing = fonts_for("".join(text.get_text() for text in texts))
    for text in texts:
        text.set(parse_math=False, fontfamily=families)
    buffer, file_format = io.BytesIO(), suffix.lower().lstrip(".")
    if missing and file_format != "svg":  # there the viewer chooses the font
        log.warning("no font here has %s, so the plot shows boxes. Install one, or write an .svg.", first_few(missing))
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(file_format)
    with (
        mpl.rc_context({"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "spkrec"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format=file_format, dpi=150, metadata=undated, bbox_inches="tight")
    return buffer.getvalue()


def _panels(count: int, width: float, height: float, columns: int = 2) -> tuple[Figure, list[Axes]]:
    columns = min(count, columns)
    rows = -(-count // columns)
    figure = Figure((width * columns, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _style(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index // len(COLOURS) % len(DASHES)]}


def _legend(axes: Axes, labels: Sequence[str], handles: Sequence[Any]) -> None:
    """Beside the plot. The leading space keeps a name that starts with an underscore from being hidden."""
    axes.legend(handles, [f" {label}" for label in labels], loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def det(systems: Mapping[str, Detection], title: str = "") -> Figure:
    """Miss against false-alarm rate on normal-deviate scales, with a dot at each EER.

    A system named NAME+VARIANT is drawn dashed, in the colour of NAME.
    """
    figure, (axes,) = _panels(1, 5.5, 5.5)
    lines, families = [], list(dict.fromkeys(name.partition("+")[0] for name in systems))
    for name, detection in systems.items():
        family = families.index(name.partition("+")[0])
        variants = [other for other in systems if other.partition("+")[0] == families[family]]
        index = family + len(COLOURS) * variants.index(name)
        rates = ndtri(np.clip([detection.false_alarm, detection.miss], 1e-9, 1 - 1e-9))
        visible = np.diff(rates.round(2), prepend=np.inf).any(axis=0)  # millions of corners need not be drawn
        lines += axes.plot(*rates[:, visible], linewidth=1.4, **_style(index))
        axes.plot(*ndtri([detection.eer] * 2), "o", markersize=4, color=_style(index)["color"])
    worst = max(detection.eer for detection in systems.values())
    best = min(detection.eer for detection in systems.values())
    low, high = 0.001 if best > 0.005 else 0.0001, 0.8 if worst > 0.06 else 0.6
    ticks = [tick for tick in DET_TICKS if low <= tick / 100 <= high]
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ndtri(np.array(ticks) / 100), [f"{tick:g}" for tick in ticks])
    limits = ndtri([low, high])
    axes.plot(limits, limits, color="0.8", linewidth=0.8, zorder=0)
    axes.set(xlim=limits, ylim=limits, xlabel="False alarm rate (%)", ylabel="Miss rate (%)", title=title, aspect=1)
    axes.grid(color="0.92")
    figure.set_layout_engine("none")
    _legend(axes, [f"{name} ({detection.eer:.2%})" for name, detection in systems.items()], lines)
    return figure


def score_distributions(systems: Mapping[str, Detection]) -> Figure:
    figure, panels = _panels(len(systems), 3.6, 2.5, columns=3)
    for axes, (name, detection) in zip(panels, systems.items(), strict=True):
        classes = {"non-target": detection.nontargets, "target": detection.targets}
        ends = [scores[int(share * len(scores))] for scores in classes.values() for share in (0.001, 0.999)]
        for colour, (label, scores) in zip(COLOURS, classes.items(), strict=False):
            counts, edges = np.histogram(scores, 60, (min(ends), max(ends)))
            axes.stairs(counts / len(scores), edges, fill=True, alpha=0.55, color=colour, label=label)
        axes.set(xlabel="Score", yticks=[])
        axes.set_title(name, fontsize=10)
    panels[0].legend(frameon=False, fontsize=8)
    return figure


def bayes_error(systems: Mapping[str, Detection]) -> Figure:
    """Actual and minimum cost over all priors. Where they meet, the scores are calibrated."""
    figure, panels = _panels(len(systems), 3.6, 2.7, columns=3)
    log_odds = np.linspace(-7, 3, 81)
    points = [OperatingPoint(prior) for prior in expit(log_odds)]
    for axes, (name, detection) in zip(panels, systems.items(), strict=True):
        axes.plot(log_odds, [detection.act_dcf(point) for point in points], color=COLOURS[1], label="actual")
        axes.plot(log_odds, [detection.min_dcf(point) for point in points], "--", color=COLOURS[0], label="minimum")
        axes.axhline(1, color="0.7", linewidth=0.8)
        axes.set(xlabel="Prior log odds", ylabel="Normalised DCF", ylim=(0, 1.5))
        axes.set_title(name, fontsize=10)
    panels[0].legend(frameon=False, fontsize=8)
    return figure


def tippett(systems: Mapping[str, Detection]) -> Figure:
    figure, panels = _panels(len(systems), 3.6, 2.7, columns=3)
    for axes, (name, detection) in zip(panels, systems.items(), strict=True):
        # The points are scores of both classes, so each curve is exact wherever it is steep.
        classes = (detection.targets, detection.nontargets)
        scores = np.unique([0, *np.concatenate([_evenly_chosen(own, CURVE_POINTS) for own in classes])])
        at_most = np.searchsorted(detection.targets, scores, "right") / len(detection.targets)
        at_least = 1 - np.searchsorted(detection.nontargets, scores, "left") / len(detection.nontargets)
        axes.step(scores / np.log(10), at_least, where="pre", color=COLOURS[0], label="non-target")
        axes.step(scores / np.log(10), at_most, where="post", color=COLOURS[1], label="target")
        axes.axvline(0, color="0.7", linewidth=0.8)
        axes.set(xlabel="Log10 likelihood ratio", ylabel="Share of trials", ylim=(0, 1))
        axes.set_title(name, fontsize=10)
    _legend_above(figure, panels[0])
    return figure


def cross_entropy(systems: Mapping[str, Detection]) -> Figure:
    """The empirical cross-entropy plot of Ramos and Gonzalez-Rodriguez."""
    figure, panels = _panels(len(systems), 3.6, 2.7, columns=3)
    log10_odds = np.linspace(-3, 3, 41)
    priors = expit(np.log(10) * log10_odds)
    no_evidence = (entr(priors) + entr(1 - priors)) / np.log(2)
    for axes, (name, detection) in zip(panels, systems.items(), strict=True):
        axes.plot(log10_odds, list(map(detection.cross_entropy, priors)), color=COLOURS[1], label="actual")
        axes.plot(log10_odds, list(map(detection.min_cross_entropy, priors)), "--", color=COLOURS[0], label="minimum")
        axes.plot(log10_odds, no_evidence, ":", color="0.4", label="no evidence")
        axes.set(xlabel="Prior log10 odds", ylabel="Cross-entropy (bits)", ylim=(0, None))
        axes.set_title(name, fontsize=10)
    _legend_above(figure, panels[0])
    return figure


def _evenly_chosen(values: Array, count: int) -> Array:
    return values[np.linspace(0, len(values) - 1, count).round().astype(int)]


def _legend_above(figure: Figure, axes: Axes) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False, fontsize=8)


def speaker_maps(views: Mapping[str, Array], speakers: Sequence[str], title: str = "", seed: int = 0) -> Figure:
    """A t-SNE picture of each view of the same vectors, coloured by speaker."""
    from sklearn.manifold import TSNE

    figure, panels = _panels(len(views), 5, 4.6)
    names, labels = np.unique(speakers, return_inverse=True)
    for axes, (view, vectors) in zip(panels, views.items(), strict=True):
        x, y = TSNE(perplexity=min(30, (len(vectors) - 1) / 3), random_state=seed).fit_transform(vectors).T
        marks = [
            axes.scatter(
                x[labels == k], y[labels == k], s=18, color=_style(k)["color"], marker=MARKERS[k % len(MARKERS)]
            )
            for k in range(len(names))
        ]
        axes.set(title=view, xticks=[], yticks=[])
    figure.suptitle(title)
    _legend(panels[-1], names[:20].tolist(), marks[:20])
    return figure


def learning_curves(points: Sequence[Point], title: str = "") -> Figure:
    """The paper's Figure 2: EER against labelled speakers, with a level line for each baseline."""
    figure, (axes,) = _panels(1, 6, 4.5)
    curves: dict[tuple[str, str], list[Point]] = {}
    for point in points:
        curves.setdefault((point.method, point.choice), []).append(point)
    handles = {}
    for index, ((method, choice), curve) in enumerate(curves.items()):
        sizes, eers = [point.num_speakers for point in curve], [100 * point.eer for point in curve]
        label = f"{method}, " + ("oracle alpha" if choice == "oracle" else "automatic")
        style = _style(index % (len(COLOURS) - 1)) if choice == "oracle" else {"color": "black"}
        marker = MARKERS[index % len(MARKERS)]
        (handles[label],) = axes.plot(sizes, eers, marker=marker, markersize=5, linewidth=1.3, **style)
    for index, (label, eer) in enumerate(_baselines(points).items()):
        shade, dashes = BASELINE_SHADES[index % 2], BASELINE_DASHES[index % len(BASELINE_DASHES)]
        handles[f"{label} ({eer:.2%})"] = axes.axhline(100 * eer, color=shade, linestyle=dashes, linewidth=1.2)
    sizes = sorted({point.num_speakers for point in points})
    axes.set(xscale="log", xlabel="Labelled in-domain speakers", ylabel="EER (%)", title=title)
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    lowest, highest = (extreme(np.concatenate([line.get_ydata() for line in axes.lines])) for extreme in (min, max))
    if highest > WIDE_RANGE * lowest > 0:
        axes.set_yscale("log")
        axes.yaxis.set(major_locator=LogLocator(subs=(1, 2, 3, 5, 7)), major_formatter="{x:g}")
    axes.minorticks_off()
    axes.grid(color="0.92")
    figure.set_layout_engine("none")
    _legend(axes, list(handles), list(handles.values()))
    return figure


def _baselines(points: Sequence[Point]) -> dict[str, float]:
    """By name. Methods may start from different models, and then each of those is named by its methods."""
    starts: dict[float, dict[str, None]] = {}
    for point in points:
        starts.setdefault(round(point.recentred_eer, 4), {})[point.method] = None
    names = {eer: f", for {', '.join(methods)}" if len(starts) > 1 else "" for eer, methods in starts.items()}
    baselines = {f"only recentred{name}": eer for eer, name in names.items()}
    return baselines | {IN_DOMAIN_PLDA: points[0].in_domain_eer, **points[0].cosine_eers}


def alpha_surface(eers: Array, sizes: Sequence[int], alphas: Sequence[float], title: str = "") -> Figure:
    """The paper's Figure 3: EER, (sizes, alphas), with the best alpha of each row in bold."""
    figure, (axes,) = _panels(1, 2.2 + 0.55 * len(alphas), 1.5 + 0.45 * len(sizes))
    percent = 100 * eers
    # Alpha near 1 fails badly with few speakers, and would flatten the colours everywhere else.
    top = min(percent.max(), percent[:, 0].max() + (percent[:, 0].max() - percent.min()) / 2) + 1e-6
    image = axes.imshow(percent, origin="lower", aspect="auto", cmap="viridis_r", vmax=top)
    for (row, column), value in np.ndenumerate(percent):
        colour = "white" if value > (percent.min() + top) / 2 else "black"
        weight = "bold" if column == percent[row].argmin() else "normal"
        axes.text(column, row, f"{value:.2f}", ha="center", va="center", fontsize=8, color=colour, weight=weight)
    axes.set_xticks(range(len(alphas)), [f"{alpha:g}" for alpha in alphas])
    axes.set_yticks(range(len(sizes)), [f"{size:,}" for size in sizes])
    axes.set(xlabel="Alpha, the in-domain weight", ylabel="Labelled in-domain speakers", title=title)
    figure.colorbar(image, label="EER (%)", extend="max")
    return figure


def timelines(speakers: Mapping[str, Sequence[Voice]]) -> Figure:
    """A panel for each recording, with a row for each speaker."""
    heights = [PANEL_INCHES + ROW_INCHES * max(len(own), 1) for own in speakers.values()]
    figure = Figure((10, sum(heights)), layout="constrained")
    panels = figure.subplots(len(heights), squeeze=False, height_ratios=[max(len(own), 1) for own in speakers.values()])
    for axes, (name, own) in zip(panels.ravel(), speakers.items(), strict=True):
        for row, speaker in enumerate(own):
            starts, ends = speaker.times.T
            axes.barh(row, ends - starts, left=starts, height=0.7, color=_style(row)["color"])
        axes.set_yticks(range(len(own)), [speaker.label for speaker in own])
        axes.set_title(name if own else f"{name}: no speech", loc="left")
        axes.set(xlim=(0, None), ylim=(max(len(own), 1) - 0.5, -0.5))
    figure.supxlabel("Seconds", size="medium")
    return figure
