"""From the evidence to a yes, a no, or "cannot tell" with advice."""

import math

import numpy as np

from spkrec.decisions.embeddings import Embeddings
from spkrec.decisions.judge import Judge
from spkrec.reporting.findings import rate_text, shown
from spkrec.system.decision import ACCEPTED, FALSE_ALARM_RATE, REJECTED, UNFAMILIAR, UNSURE, Decision

NEAR_MISS_RATE = 0.05  # if fewer strangers score as high, it is probably the right person
ENOUGH_SECONDS = 10  # of speech. More helps little.


def decide(
    judge: Judge,
    audio: str,
    enrolled: Embeddings,
    test: Embeddings,
    rate: float,
    name: str | None = None,
    others: Embeddings | None = None,
    comparisons: int = 1,
) -> Decision:
    """`name` is the enrolled person, if they are from a gallery, and `others` are its other people.

    `rate` is for the whole query, so all its `comparisons` share it: one for each voice and each person.
    """
    evidence = judge.weigh(enrolled, test, others)
    stranger_rate = evidence.stranger_rate(comparisons)
    is_familiar = evidence.is_familiar
    seconds = float(test.seconds.item() if name else np.fmin(test.seconds, enrolled.seconds).item())
    status = ACCEPTED if stranger_rate <= rate else REJECTED
    reason = None
    if status == REJECTED and not evidence.is_too_low:
        status = UNSURE if is_familiar else UNFAMILIAR
        advice = _advice(seconds, name, enrolled.seconds.sum(), could_build=bool(judge.familiarity) and not is_familiar)
        reason = f"{_finding(stranger_rate, rate, name)}. {advice}"
    return Decision(
        audio,
        accept=status == ACCEPTED,
        name=name if status == ACCEPTED else None,
        llr=evidence.score,
        threshold=evidence.threshold(rate, comparisons),
        calibrated=judge.domain.calibrated and is_familiar,
        reason=reason,
        status=status,
        seconds=None if math.isnan(seconds) else round(seconds, 3),
        stranger_rate=stranger_rate,
    )


def _finding(stranger_rate: float, rate: float, name: str | None) -> str:
    if stranger_rate <= NEAR_MISS_RATE:
        asked = "" if rate == FALSE_ALARM_RATE else f", and you allow a share of {rate:g}"
        return f"probably {shown(name) if name else 'the same speaker'}, but {rate_text(stranger_rate)}{asked}"
    return f"{rate_text(stranger_rate)}, but on such audio the right person may score this low too"


def _advice(seconds: float, name: str | None, enrolled_seconds: float, could_build: bool) -> str:
    """Only what this user can do. Somebody who has built a system can build another."""
    steps = []
    if not seconds >= ENOUGH_SECONDS:
        steps.append(f"give {ENOUGH_SECONDS} s of speech or more")
    if name and not enrolled_seconds >= 2 * ENOUGH_SECONDS:
        steps.append("enrol more recordings, made in the same way")
    if could_build:
        steps.append("build a system on this kind of audio: twenty recordings of different people, without labels")
    heard = "" if math.isnan(seconds) else f"It heard {seconds:.1f} s of speech. "
    return f"{heard}To be surer, {', or '.join(steps) or 'give clearer recordings, from the same kind of microphone'}."
