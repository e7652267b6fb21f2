"""Everything that `evaluate` says about a system, as the plain data of its JSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from spkrec.arrays import Array
from spkrec.evaluation import bootstrap
from spkrec.evaluation.bootstrap import TrialSpeakers
from spkrec.evaluation.metrics import Detection, OperatingPoint

Summary = dict[str, Any]


@dataclass(frozen=True)
class Evaluator:
    """Summarises systems on one trial list."""

    design: TrialSpeakers
    points: Sequence[OperatingPoint]
    false_alarm_rates: Sequence[float] = ()
    replicates: int = 500
    seed: int = 0

    def compare(self, names: Sequence[str], systems: Sequence[Array]) -> tuple[list[Summary], dict[str, Detection]]:
        """All systems see the same resampled speakers, so each one's difference from the first is paired."""
        detections = [Detection(scores, self.design.is_target) for scores in systems]
        summaries = [self._summary(*named) for named in zip(names, detections, strict=True)]
        if (weights := bootstrap.draw_weights(self.design, self.replicates, self.seed)) is not None:
            resampled = [
                bootstrap.resample(scores, detection, self.design, weights, self.points)
                for scores, detection in zip(systems, detections, strict=True)
            ]
            for summary, replicates in zip(summaries, resampled, strict=True):
                summary["intervals"] = {metric: bootstrap.interval(values) for metric, values in replicates.items()}
                if summary is not summaries[0]:
                    summary["difference"] = {
                        metric: {
                            "value": _value(summary, metric) - _value(summaries[0], metric),
                            "interval": bootstrap.interval(values - resampled[0][metric]),
                        }
                        for metric, values in replicates.items()
                    }
        return summaries, dict(zip(names, detections, strict=True))

    def _summary(self, name: str, detection: Detection) -> Summary:
        return {
            "name": name,
            "targets": len(detection.targets),
            "nontargets": len(detection.nontargets),
            "eer": detection.eer,
            "eer_rocch": detection.eer_rocch,
            "min_dcf": {point.name: detection.min_dcf(point) for point in self.points},
            "act_dcf": {point.name: detection.act_dcf(point) for point in self.points},
            "cllr": detection.cllr,
            "min_cllr": detection.min_cllr,
            "misleading_evidence": detection.misleading_evidence,
            "unsupported_priors": [point.name for point in self.points if not detection.can_measure(point)],
            "thresholds": self._thresholds(detection),
        }

    def _thresholds(self, detection: Detection) -> list[Summary]:
        rules = [("equal errors", detection.eer_threshold, True)]
        for point in self.points:
            is_supported = detection.can_measure(point)
            rules.append((f"minDCF {point.name}", detection.min_dcf_threshold(point), is_supported))
            rules.append((f"Bayes {point.name}", point.bayes_threshold, is_supported))
        for rate in self.false_alarm_rates:
            is_supported = detection.can_measure_false_alarms(rate)
            rules.append((f"false alarms {rate:g}", detection.false_alarm_threshold(rate), is_supported))
        return [
            {"rule": rule, "threshold": threshold, "supported": is_supported}
            | dict(zip(("miss", "false_alarm"), map(float, detection.rates_at(threshold)), strict=True))
            for rule, threshold, is_supported in rules
        ]


def _value(summary: Summary, metric: str) -> float:
    name, _, prior = metric.rpartition("_")
    return summary[name][prior] if name else summary[metric]
