"""The answer to a query."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from spkrec.errors import SpkrecError

FALSE_ALARM_RATE = 0.01  # the default

ACCEPTED, REJECTED = "accepted", "rejected"
# These mean "cannot tell".
TOO_LITTLE_SPEECH, UNSURE, UNFAMILIAR, SEVERAL_VOICES = "too-little-speech", "unsure", "unfamiliar", "several-voices"


@dataclass(frozen=True)
class Candidate:
    name: str
    llr: float
    stranger_rate: float


@dataclass(frozen=True)
class Decision:
    """The answer to one query. In an `if`, it is true only if it accepts.

    `stranger_rate` is the share of strangers of the same gender who would score as high, on audio like this. `accept`
    is True if that is within the false-alarm rate, and `name` is then the person in the gallery. `seconds` is the
    speech that was heard: in the query or, of two recordings, in the shorter one. It is None if it is not known.

    `status` is "accepted", "rejected", "unsure", "unfamiliar", "too-little-speech" or "several-voices". "rejected"
    means that the right person would hardly ever score so low. The last four mean that the system cannot tell, and
    `reason` then says why, and what would help.

    `llr` is the log-likelihood ratio or, if `calibrated` is False, only a score. `threshold` is the score that a yes
    needs. These two and `stranger_rate` are None if nothing could be compared.

    If a gallery heard several people, `voices` holds a decision for each, and this one repeats the best of them.
    `times` then lists each start and end of that voice in seconds, and `channel` is its side of a stereo call.
    `nearest` holds the people that `top` asked for, each with a `name`, an `llr` and a `stranger_rate`.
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
    seconds: float | None = None
    stranger_rate: float | None = None

    @classmethod
    def without_speech(cls, audio: str, cause: str | None, calibrated: bool) -> "Decision":
        reason = f"{cause}. Give a recording with more speech."
        return cls(audio, calibrated=calibrated, reason=reason, status=TOO_LITTLE_SPEECH)

    @classmethod
    def best_of(cls, voices: Sequence["Decision"]) -> "Decision":
        """A yes for one voice is a yes. It is a no only if it is a no for all."""

        def merit(voice: Decision) -> tuple[bool, bool, float]:
            return voice.accept, voice.status != REJECTED, -(voice.stranger_rate or 0)

        return replace(max(voices, key=merit), voices=tuple(voices))

    def __bool__(self) -> bool:
        return self.accept


def require_rate(false_alarm_rate: float) -> None:
    if isinstance(false_alarm_rate, str) or not 0 < false_alarm_rate < 1:
        raise SpkrecError(f"`false_alarm_rate` is {false_alarm_rate!r}. Give a fraction between 0 and 1, such as 0.01.")
