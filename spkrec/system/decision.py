"""The answer to a query."""

from dataclasses import dataclass

from spkrec.decisions.verdicts import Answer, Verdict
from spkrec.errors import SpkrecError

FALSE_ALARM_RATE = 0.01  # the default


ACCEPTED, REJECTED = "accepted", "rejected"
TOO_LITTLE_SPEECH, UNFAMILIAR = "too-little-speech", "unfamiliar"  # these mean "cannot tell"
STATUSES = {Answer.YES: ACCEPTED, Answer.NO: REJECTED, Answer.CANNOT_TELL: UNFAMILIAR}
UNFAMILIAR_REASON = (
    "the system does not know this kind of audio well, and the evidence is not strong enough either way. "
    "Give 'spkrec build-system' twenty or more recordings of this kind, of different people. They need no labels."
)


@dataclass(frozen=True)
class Decision:
    """The answer to one query. In an `if`, it is true only if it accepts.

    `status` is "accepted", "rejected", "too-little-speech" or "unfamiliar". The last two mean that the system cannot
    tell, and `reason` then says what to do.

    `accept` is True if `llr` reaches `threshold`, and `name` is then the person in the gallery. `llr` is the
    log-likelihood ratio or, if `calibrated` is False, only a score. It is None if there is too little speech.
    """

    audio: str
    accept: bool = False
    name: str | None = None
    llr: float | None = None
    threshold: float | None = None
    calibrated: bool = True
    reason: str | None = None
    status: str = REJECTED

    @classmethod
    def of(cls, audio: str, verdict: Verdict, calibrated: bool, name: str | None = None) -> "Decision":
        """`calibrated` is whether the system's scores are, on its own kind of audio."""
        status = STATUSES[verdict.answer]
        return cls(
            audio,
            accept=status == ACCEPTED,
            name=name if status == ACCEPTED else None,
            llr=verdict.score,
            threshold=verdict.threshold,
            calibrated=calibrated and verdict.is_familiar,
            reason=UNFAMILIAR_REASON if status == UNFAMILIAR else None,
            status=status,
        )

    @classmethod
    def without_speech(cls, audio: str, cause: str | None, calibrated: bool) -> "Decision":
        reason = f"{cause}. Give a recording with more speech."
        return cls(audio, calibrated=calibrated, reason=reason, status=TOO_LITTLE_SPEECH)

    def __bool__(self) -> bool:
        return self.accept


def require_rate(false_alarm_rate: float) -> None:
    if isinstance(false_alarm_rate, str) or not 0 < false_alarm_rate < 1:
        raise SpkrecError(f"`false_alarm_rate` is {false_alarm_rate!r}. Give a fraction between 0 and 1, such as 0.01.")
