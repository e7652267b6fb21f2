"""Results as tables of text, for a terminal, a TSV file or the report."""

from collections.abc import Mapping, Sequence
from statistics import fmean, pstdev
from typing import Any

from spkrec.evaluation.sweep_summary import Point, advice

Summary = Mapping[str, Any]
Cells = list[list[str]]  # the first row is the header
THRESHOLDS = "Thresholds"
UNSUPPORTED = "-"


def evaluation_tables(summaries: Sequence[Summary]) -> dict[str, Cells]:
    """The tables that have anything to show, by title."""
    first = summaries[0]
    by_condition = {
        f"{summary['name']} [{condition}]": part
        for summary in summaries
        for condition, part in summary.get("conditions", {}).items()
    }
    candidates = {
        f"{first['targets']:,} target and {first['nontargets']:,} non-target trials": _metrics(
            [(summary["name"], summary) for summary in summaries], first["min_dcf"]
        ),
        f"Difference from {first['name']}, with 95% interval": _differences(summaries),
        **_primary_costs(summaries),
        "By condition": _metrics(list(by_condition.items()), first["min_dcf"]),
        THRESHOLDS: _thresholds(summaries),
    }
    return {title: table for title, table in candidates.items() if len(table) > 1}


def unsupported_note(summaries: Sequence[Summary], with_thresholds: bool = True) -> str:
    """What a dash means, if the tables have one in place of a figure."""
    first = summaries[0]
    lacks_cost = any(part["unsupported_priors"] for part in (first, *first.get("conditions", {}).values()))
    lacks_threshold = with_thresholds and not all(threshold["supported"] for threshold in first["thresholds"])
    if not (lacks_cost or lacks_threshold):
        return ""
    return (
        "A dash stands where the trials are too few. A prior or a rate of 1/N needs 3N non-targets, and 3 targets.\n"
        "'spkrec make-trials --all' lists more."
    )


def sessions_note(summaries: Sequence[Summary]) -> str:
    """The warning that single sessions flatter. Nothing if every target trial is known to cross sessions."""
    share = summaries[0]["same_session_targets"]
    if share == 0:
        return ""
    known = "The sessions are not known." if share is None else f"{share:.0%} of the targets are within a session."
    return (
        f"{known} If a speaker's utterances come from one session, these error rates flatter: "
        "expect more errors on another day or microphone."
    )


def validation_table(summaries: Sequence[Summary]) -> Cells:
    table = [["system", "Cllr", "95% interval", "minCllr", "misleading targets %", "misleading non-targets %"]]
    for summary in summaries:
        interval = " to ".join(f"{end:.3f}" for end in summary.get("intervals", {}).get("cllr", ())) or "-"
        misleading = (f"{100 * rate:.2f}" for rate in summary["misleading_evidence"].values())
        table.append([summary["name"], f"{summary['cllr']:.3f}", interval, f"{summary['min_cllr']:.3f}", *misleading])
    return table


def _metrics(named: Sequence[tuple[str, Summary]], priors: Mapping[str, float]) -> Cells:
    costs = [(kind, prior) for kind in ("min", "act") for prior in priors]
    table = [["system", "EER %", "95% interval", *(f"{kind}DCF {prior}" for kind, prior in costs), "Cllr", "minCllr"]]
    for name, summary in named:
        row = [name, f"{100 * summary['eer']:.2f}", _interval(summary, "eer")]
        for kind, prior in costs:
            row.append(
                UNSUPPORTED if prior in summary["unsupported_priors"] else f"{summary[f'{kind}_dcf'][prior]:.3f}"
            )
        table.append([*row, f"{summary['cllr']:.3f}", f"{summary['min_cllr']:.3f}"])
    return table


def _primary_costs(summaries: Sequence[Summary]) -> dict[str, Cells]:
    first = summaries[0]
    if "primary_cost" not in first:
        return {}
    table = [["system", "actual", "minimum"]]
    for summary in summaries:
        costs = (UNSUPPORTED if summary["unsupported_priors"] else f"{c:.4f}" for c in summary["primary_cost"].values())
        table.append([summary["name"], *costs])
    years = f" of {first['primary_cost_of']}" if first["primary_cost_of"] else ""
    return {f"NIST's primary cost{years}, at the priors {' and '.join(first['min_dcf'])}": table}


def _thresholds(summaries: Sequence[Summary]) -> Cells:
    table = [["system", "rule", "threshold", "miss %", "false alarm %"]]
    for summary in summaries:
        for own in summary["thresholds"]:
            figures = [f"{own['threshold']:.7g}", f"{100 * own['miss']:.2f}", f"{100 * own['false_alarm']:.3f}"]
            table.append([summary["name"], own["rule"], *(f if own["supported"] else UNSUPPORTED for f in figures)])
    return table


def _difference(difference: Summary, scale: float = 100, digits: int = 2) -> str:
    numbers = [f"{scale * number:+.{digits}f}" for number in (difference["value"], *difference["interval"])]
    return "{} ({} to {})".format(*numbers)


def _interval(summary: Summary, rate: str) -> str:
    return " to ".join(f"{100 * end:.2f}" for end in summary.get("intervals", {}).get(rate, ())) or "-"


def _differences(summaries: Sequence[Summary]) -> Cells:
    priors = [prior for prior in summaries[0]["min_dcf"] if prior not in summaries[0]["unsupported_priors"]]
    table = [["system", "EER %", *(f"minDCF {prior}" for prior in priors)]]
    for summary in summaries:
        if change := summary.get("difference"):
            costs = (_difference(change[f"min_dcf_{prior}"], 1, 3) for prior in priors)
            table.append([summary["name"], _difference(change["eer"]), *costs])
    return table


def diarization_tables(summaries: Sequence[Summary]) -> dict[str, Cells]:
    """By title."""
    first = summaries[0]
    count_title = "found" if "people" in first else "right count"
    rates = [["system", "DER %", "95% interval", "missed", "false alarm", "confusion", "JER %", count_title]]
    differences = [["system", "DER %", "JER %"]]
    for summary in summaries:
        der, *others = (f"{100 * summary[name]:.2f}" for name in ("der", "missed", "false_alarm", "confusion", "jer"))
        counted = f"{summary['right_speaker_count']:.0%}"
        if "people" in summary:
            counted = f"{summary['found_people']:,} people for {summary['people']:,}"
        rates.append([summary["name"], der, _interval(summary, "der"), *others, counted])
        if change := summary.get("difference"):
            differences.append([summary["name"], _difference(change["der"]), _difference(change["jer"])])
    tables = {
        f"Recordings: {first['recordings']:,}. Collar: {first['collar']:g} s": rates,
        f"Difference from {first['name']}, with 95% interval": differences,
    }
    return {title: table for title, table in tables.items() if len(table) > 1}


def choice_text(history: Mapping[str, Any]) -> str:
    """What a model's search chose, beside its starting point. Nothing if there was no search."""
    if not (tried := history.get("tried")):
        return ""
    names = [name for name in tried[0] if name != "held_out_eer"]
    start = "plain" if "method" not in history else "start" if tried[0].get("alpha_within") else "not adapted"
    chosen = "chosen: near the cosine" if "near_cosine" in history["chosen"] else "chosen"
    table = [["", *(name.replace("_", " ") for name in names), "held-out EER %"]]
    for title, setting in {start: tried[0], chosen: history["chosen"]}.items():
        values = (f"{setting[name]:g}" if name in setting else "-" for name in names)
        table.append([title, *values, f"{100 * setting['held_out_eer']:.2f}"])
    return f"Chosen from {len(tried)} settings, on {history['held_out_speakers']} held-out speakers:\n{as_text(table)}"


def curve_table(points: Sequence[Point], with_cosines: bool = True) -> Cells:
    header = [
        "method",
        "choice",
        "speakers",
        "alpha",
        "EER %",
        "std %",
        "only recentred %",
        "in-domain PLDA %",
        "gap recovered %",
        *(f"{name} %" for name in points[0].cosine_eers if with_cosines),
    ]
    return [header] + [
        [p.method, p.choice, str(p.num_speakers), f"{p.alpha:.2f}"]
        + [f"{100 * eer:.2f}" for eer in (p.eer, p.eer_std, p.recentred_eer, p.in_domain_eer)]
        + ["no gap" if p.gap_recovered is None else f"{100 * p.gap_recovered:.0f}"]
        + [f"{100 * eer:.2f}" for eer in p.cosine_eers.values() if with_cosines]
        for p in points
    ]


def grid_table(grid: Mapping[tuple[str, int, float], Sequence[float]]) -> Cells:
    return [["method", "speakers", "alpha", "EER %", "std %", "draws"]] + [
        [method, str(size), f"{alpha:g}", f"{100 * fmean(eers):.3f}", f"{100 * pstdev(eers):.3f}", str(len(eers))]
        for (method, size, alpha), eers in grid.items()
    ]


def sweep_report(points: Sequence[Point]) -> str:
    table = as_text(curve_table(points, with_cosines=False))
    return f"{table}\nThe oracle picks alpha on the test trials. {advice(points)}"


def as_tsv(table: Cells) -> list[str]:
    """The first cell may be a user's name for a system. A quote mark keeps a spreadsheet from running it."""
    names = [" ".join(row[0].split()) for row in table]
    names = [f"'{name}" if name.startswith(("=", "+", "-", "@", '"')) else name for name in names]
    return ["\t".join([name, *row[1:]]) for name, row in zip(names, table, strict=True)]


def as_text(table: Cells) -> str:
    """Aligned columns: the first to the left, the rest to the right."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in table)
