"""The answer to a query."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from spkrec.decisions.verdicts import Answer, Verdict
from spkrec.errors import SpkrecError

FALSE_ALARM_RATE = 0.01  # the default


ACCEPTED, REJECTED = "accepted", "rejected"
# These mean "cannot tell".
TOO_LITTLE_SPEECH, UNFAMILIAR, SEVERAL_VOICES = "too-little-speech", "unfamiliar", "several-voices"
STATUSES = {Answer.YES: ACCEPTED, Answer.NO: REJECTED, Answer.CANNOT_TELL: UNFAMILIAR}
UNFAMILIAR_REASON = (
    "the system does not know this kind of audio well, and the evidence is not strong enough either way. "
    "Give 'spkrec build-system' twenty or more recordings of this kind, of different people. They need no labels."
)


@dataclass(frozen=True)
class Candidate:
    name: str
    llr: float


@dataclass(frozen=True)
class Decision:
    """The answer to one query. In an `if`, it is true only if it accepts.

    `status` is "accepted", "rejected", "too-little-speech", "unfamiliar" or "several-voices". The last three mean that
    the system cannot tell, and `reason` then says what to do.

    `accept` is True if `llr` reaches `threshold`, and `name` is then the person in the gallery. `llr` is the
    log-likelihood ratio or, if `calibrated` is False, only a score. It is None if nothing could be compared.

    If a gallery heard several people, `voices` holds a decision for each, and this one repeats the best of them.
    `times` then lists each start and end of that voice in seconds, and `channel` is its side of a stereo call.
    `nearest` holds the people that `top` asked for, each with a `name` and an `llr`.
    """

    audio: str
    accept: bool = False
    name: str | None = None
    llr: float | None = None
    threshold: float | None = None
    calibrated: bool = True
    reason: str | None = None
    status: str = REJECTED
    times: list[list[float]] | None = None
    channel: int | None = None
    voices: tuple["Decision", ...] = ()
    nearest: tuple[Candidate, ...] = ()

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

    @classmethod
    def best_of(cls, voices: Sequence["Decision"]) -> "Decision":
        """A yes for one voice is a yes. It is a no only if it is a no for all."""

        def merit(voice: Decision) -> tuple[bool, bool, float]:
            return voice.accept, voice.status != REJECTED, (voice.llr or 0) - (voice.threshold or 0)

        return replace(max(voices, key=merit), voices=tuple(voices))

    def __bool__(self) -> bool:
        return self.accept


def require_rate(false_alarm_rate: float) -> None:
    if isinstance(false_alarm_rate, str) or not 0 < false_alarm_rate < 1:
        raise SpkrecError(f"`false_alarm_rate` is {false_alarm_rate!r}. Give a fraction between 0 and 1, such as 0.01.")
