"""What a sweep's thousands of error rates come to: one curve for each method."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, pstdev
from typing import NamedTuple

MIN_GAP = 0.05  # of the EER before adapting; a share of anything smaller is noise
IN_DOMAIN_PLDA = "in-domain PLDA"
PLAIN_COSINE, CENTRED_COSINE = "plain cosine", "cosine about the in-domain mean"


class Result(NamedTuple):
    method: str
    kind: str  # grid, auto, in-domain or cosine
    num_speakers: int
    draw: int
    alpha: float
    eer: float


@dataclass(frozen=True)
class Point:
    """The mean over draws. For the oracle, `alpha` is the one whose mean is best on the test trials."""

    method: str
    choice: str  # oracle or auto
    num_speakers: int
    alpha: float
    eer: float
    eer_std: float
    recentred_eer: float
    in_domain_eer: float
    cosine_eers: Mapping[str, float]  # by name. A sweep of format 1 or 2 has none.

    @property
    def gap_recovered(self) -> float | None:
        gap = self.recentred_eer - self.in_domain_eer
        return (self.recentred_eer - self.eer) / gap if gap > MIN_GAP * self.recentred_eer else None


def grid(results: Sequence[Result]) -> dict[tuple[str, int, float], list[float]]:
    """The EER of each draw, by method, number of speakers and alpha."""
    draws = defaultdict(list)
    for result in sorted(results):
        if result.kind == "grid":
            draws[result.method, result.num_speakers, result.alpha].append(result.eer)
    return dict(sorted(draws.items()))


def curves(results: Sequence[Result]) -> list[Point]:
    draws = grid(results)
    in_domain = {result.method: result.eer for result in results if result.kind == "in-domain"}
    cosines = {result.method: result.eer for result in sorted(results) if result.kind == "cosine"}
    oracles, automatic = [], []
    for method, size in dict.fromkeys(key[:2] for key in draws):
        # A sweep of format 1 or 2 has an in-domain model for each method.
        lines = fmean(draws[method, size, 0.0]), in_domain[method if method in in_domain else IN_DOMAIN_PLDA], cosines
        alpha = min((key[2] for key in draws if key[:2] == (method, size)), key=lambda a: fmean(draws[method, size, a]))
        eers = draws[method, size, alpha]
        oracles.append(Point(method, "oracle", size, alpha, fmean(eers), pstdev(eers), *lines))
        if chosen := [result for result in results if result[:3] == (method, "auto", size)]:
            eers, alpha = [result.eer for result in chosen], fmean(result.alpha for result in chosen)
            automatic.append(Point(method, "auto", size, alpha, fmean(eers), pstdev(eers), *lines))
    return oracles + automatic


def advice(points: Sequence[Point]) -> str:
    """How many speakers must be labelled, judged by the automatic choice if it was swept."""
    curve = [point for point in points if (point.method, point.choice) == (points[-1].method, points[-1].choice)]
    first = curve[0]
    # With little data, the model may be far worse than no model. A gain over it would then say nothing about labels.
    baselines = {"model that is only recentred": first.recentred_eer, **first.cosine_eers}
    baseline = min(baselines, key=baselines.__getitem__)
    start, best = baselines[baseline], min(point.eer for point in curve)
    opening = f"The best simple baseline is the {baseline}, with an EER of {start:.2%}."
    if best >= start:
        return f"{opening} Labelling up to {curve[-1].num_speakers} speakers does not beat it."
    half, most = (next(p.num_speakers for p in curve if start - p.eer >= s * (start - best)) for s in (0.5, 0.9))
    return (
        f"{opening} With {first.method} ({first.choice} alpha), labels take that to {best:.2%}. "
        f"Label {half} speakers for half of the gain and {most} for nine tenths."
    )
