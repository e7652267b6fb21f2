"""Everything that `evaluate` says about a system, as plain data and as tables of text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from spkrec.arrays import Array
from spkrec.evaluation import bootstrap
from spkrec.evaluation.bootstrap import Design
from spkrec.evaluation.metrics import Detection, OperatingPoint

Summary = dict[str, Any]
Table = list[list[str]]  # the first row is the header


@dataclass
class Evaluator:
    """Summarises systems on one trial list. All see the same resampled speakers, so differences are paired."""

    design: Design
    points: Sequence[OperatingPoint]
    false_alarm_rates: Sequence[float] = ()
    replicates: int = 500
    seed: int = 0
    first: tuple[Summary, dict[str, Array]] | None = field(default=None, init=False)

    def summarise(self, name: str, scores: Array) -> tuple[Summary, Detection]:
        detection = Detection(scores, self.design.is_target)
        summary: Summary = {
            "name": name,
            "targets": len(detection.targets),
            "nontargets": len(detection.nontargets),
            "eer": detection.eer,
            "eer_rocch": detection.eer_rocch,
            "min_dcf": {point.name: detection.min_dcf(point) for point in self.points},
            "act_dcf": {point.name: detection.act_dcf(point) for point in self.points},
            "cllr": detection.cllr,
            "min_cllr": detection.min_cllr,
            "thresholds": self._thresholds(detection),
        }
        if (weights := bootstrap.draw_weights(self.design, self.replicates, self.seed)) is not None:
            replicates = bootstrap.resample(scores, detection, self.design, weights, self.points)
            summary["intervals"] = {metric: bootstrap.interval(values) for metric, values in replicates.items()}
            if self.first is None:
                self.first = summary, replicates
            else:
                base, base_replicates = self.first
                summary["difference"] = {"from": base["name"]} | {
                    metric: {
                        "value": _value(summary, metric) - _value(base, metric),
                        "interval": bootstrap.interval(values - base_replicates[metric]),
                    }
                    for metric, values in replicates.items()
                }
        return summary, detection

    def _thresholds(self, detection: Detection) -> list[Summary]:
        thresholds = {"equal errors": detection.eer_threshold}
        for point in self.points:
            thresholds[f"minDCF {point.name}"] = detection.min_dcf_threshold(point)
            thresholds[f"Bayes {point.name}"] = point.bayes_threshold
        for rate in self.false_alarm_rates:
            thresholds[f"false alarms {rate:g}"] = detection.false_alarm_threshold(rate)
        return [
            {"rule": rule, "threshold": threshold}
            | dict(zip(("miss", "false_alarm"), map(float, detection.rates_at(threshold)), strict=True))
            for rule, threshold in thresholds.items()
        ]


def _value(summary: Summary, metric: str) -> float:
    name, _, prior = metric.rpartition("_")
    return summary[name][prior] if name else summary[metric]


def tables(summaries: Sequence[Summary]) -> dict[str, Table]:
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
        "By condition": _metrics(list(by_condition.items()), first["min_dcf"]),
        "Thresholds": [["system", "rule", "threshold", "miss %", "false alarm %"]]
        + [
            [s["name"], t["rule"], f"{t['threshold']:.7g}", f"{100 * t['miss']:.2f}", f"{100 * t['false_alarm']:.3f}"]
            for s in summaries
            for t in s["thresholds"]
        ],
    }
    return {title: table for title, table in candidates.items() if len(table) > 1}


def _metrics(named: Sequence[tuple[str, Summary]], priors: Mapping[str, float]) -> Table:
    costs = [(kind, prior) for kind in ("min", "act") for prior in priors]
    table = [["system", "EER %", "95% interval", *(f"{kind}DCF {prior}" for kind, prior in costs), "Cllr", "minCllr"]]
    for name, summary in named:
        interval = " to ".join(f"{100 * end:.2f}" for end in summary.get("intervals", {}).get("eer", ())) or "-"
        values = [*(summary[f"{kind}_dcf"][prior] for kind, prior in costs), summary["cllr"], summary["min_cllr"]]
        table.append([name, f"{100 * summary['eer']:.2f}", interval, *(f"{value:.3f}" for value in values)])
    return table


def _differences(summaries: Sequence[Summary]) -> Table:
    def cell(difference: Summary, scale: float, digits: int) -> str:
        numbers = [f"{scale * number:+.{digits}f}" for number in (difference["value"], *difference["interval"])]
        return "{} ({} to {})".format(*numbers)

    priors = summaries[0]["min_dcf"]
    table = [["system", "EER %", *(f"minDCF {prior}" for prior in priors)]]
    for summary in summaries:
        if change := summary.get("difference"):
            costs = (cell(change[f"min_dcf_{prior}"], 1, 3) for prior in priors)
            table.append([summary["name"], cell(change["eer"], 100, 2), *costs])
    return table


def as_text(table: Table) -> str:
    """Aligned columns: the first to the left, the rest to the right."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in table)
