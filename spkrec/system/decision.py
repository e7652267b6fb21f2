"""The answer to a query."""

from dataclasses import dataclass

from spkrec.errors import SpkrecError

FALSE_ALARM_RATE = 0.01  # the default


@dataclass(frozen=True)
class Decision:
    """The answer to one query. In an `if`, it is true only if it accepts.

    `accept` is True if `llr` reaches `threshold`, and `name` is then the person in the gallery. `llr` is the
    log-likelihood ratio or, if `calibrated` is False, only a score. If the audio has too little speech, `llr` is None
    and `reason` says why.
    """

    audio: str
    accept: bool = False
    name: str | None = None
    llr: float | None = None
    threshold: float | None = None
    calibrated: bool = True
    reason: str | None = None

    def __bool__(self) -> bool:
        return self.accept


def require_rate(false_alarm_rate: float) -> None:
    if isinstance(false_alarm_rate, str) or not 0 < false_alarm_rate < 1:
        raise SpkrecError(f"`false_alarm_rate` is {false_alarm_rate!r}. Give a fraction between 0 and 1, such as 0.01.")
