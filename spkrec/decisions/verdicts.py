"""From a comparison to a yes, a no, or "cannot tell".

All vectors of a new kind of audio move the same way, so any two of them look alike. A system's thresholds therefore
hold only on audio like its own. Three things can make up for that, and the best one at hand is used:

1. A gallery of several people shows how high strangers score in its audio.
2. The ready-made system gives a second opinion, if it knows the network. Its thresholds hold on any audio.
3. Failing both, a strange pair must score much of the way towards what a recording scores against itself.
"""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from spkrec.decisions.familiarity import UNFAMILIAR
from spkrec.decisions.judge import Comparison

# On unfamiliar audio, a score that this share of strangers' queries reach is a "no". Above it, we cannot tell.
UNREMARKABLE_RATE = 0.1
LEAST_THRESHOLD = 0.0  # a negative log-likelihood ratio is evidence against, whatever rate is allowed

# 1. The gallery.
CLOSE_RATE = float(ndtr(-1))  # strangers pass a score one standard deviation above their mean at this rate
# In any audio, each further standard deviation of strangers' scores is at most this share of the way from a close
# stranger's score to the ceiling. It held for every system and domain that we have.
SHARE_PER_DEVIATION = 0.205
# How far a gallery's strangers may score above the system's own, as a share of the same way. Up to the first figure
# it is the chance of who they are. From the second, their audio is of another kind.
SHIFT_RANGE = (0.04, 0.12)
GALLERY_LENIENCE = 2  # a gallery may relax the ready-made system's cautious thresholds, up to this many times the rate

# 2. The second opinion. On familiar audio it guards only against shifts that cannot be heard, such as from adults to
# children. So it may pass this many times more strangers, and seldom overrules a right answer.
LENIENCE = 3
SENTENCE_SECONDS = 1.2  # it hears little in less speech than this, so its lenience grows as the speech gets shorter
UNHEARD_DOUBT = 0.35  # without sounds, another channel may go unnoticed, so there is always some doubt

# 3. The share of the way from the threshold to the ceiling that an unfamiliar pair must score.
STRONG_EVIDENCE = 0.45


class Answer(Enum):
    YES = auto()
    NO = auto()
    CANNOT_TELL = auto()


class Verdict(NamedTuple):
    answer: Answer
    score: float
    threshold: float  # the answer is yes exactly if the score reaches it
    is_familiar: bool


class Evidence(NamedTuple):
    own: Comparison
    second: Comparison | None = None  # the ready-made system's
    close_stranger: float | None = None  # in the gallery, on the scale of an enrolment of one utterance

    def verdict(self, rate: float, comparisons: int = 1) -> Verdict:
        """`rate` is for the whole query, so each of its comparisons gets an equal part of it."""
        score = self.own.score
        threshold = self.threshold(rate / comparisons)
        usual_threshold = max(self.own.threshold(rate / comparisons), LEAST_THRESHOLD)
        is_overruled = (score >= threshold) != (score >= usual_threshold)
        is_familiar = self.is_familiar and not is_overruled
        if score >= threshold:
            answer = Answer.YES
        elif self.is_familiar and is_overruled:  # two opinions that both deserve trust disagree
            answer = Answer.CANNOT_TELL
        elif is_familiar or self.is_against(UNREMARKABLE_RATE / comparisons):
            answer = Answer.NO
        else:
            answer = Answer.CANNOT_TELL
        return Verdict(answer, score, usual_threshold if is_familiar else threshold, is_familiar)

    @property
    def is_familiar(self) -> bool:
        return self.own.strangeness < UNFAMILIAR and self._gallery_doubt < 1

    def threshold(self, rate: float) -> float:
        """The score that this comparison needs."""
        threshold = self._by_doubt(rate) if self.close_stranger is None else self._by_gallery(rate)
        return max(threshold, self._by_second_opinion(rate), LEAST_THRESHOLD)

    def is_against(self, rate: float) -> bool:
        """Whether the score is one that strangers reach at this rate, in whatever audio this is."""
        if self.close_stranger is not None:
            return self.own.score < self._by_gallery(rate)
        best = self.second or self.own
        return best.score < best.threshold(rate)

    def _by_doubt(self, rate: float) -> float:
        own = self.own
        threshold = own.threshold(rate)
        if own.judge.familiarity is None:  # its thresholds are for any audio already
            return threshold
        if self.second:  # the decision passes to the second opinion
            return (1 - own.doubt) * threshold
        return threshold + own.doubt * STRONG_EVIDENCE * max(own.ceiling - threshold, 0)

    def _by_gallery(self, rate: float) -> float:
        """Strangers' scores start from the gallery's level. The rest of the way to the ceiling is divided as usual."""
        own = self.own
        any_audio_share = SHARE_PER_DEVIATION * (-ndtri(rate) - 1)
        for_any_audio = self._gallery_level + any_audio_share * (own.ceiling - self._gallery_level)
        if own.judge.familiarity is None:
            return max(for_any_audio, own.threshold(GALLERY_LENIENCE * rate))
        for_own_audio = own.threshold(rate)
        # A gallery that is as the system expects says that the audio is familiar, also if these two voices are unusual.
        doubt = max(self._gallery_doubt, float(own.strangeness > UNFAMILIAR))
        return for_own_audio + doubt * max(for_any_audio - for_own_audio, 0)

    def _by_second_opinion(self, rate: float) -> float:
        """If the second opinion says no, a threshold that the score misses by as much. Otherwise no threshold."""
        own, second = self.own, self.second
        if second is None:
            return -np.inf
        lenience = LENIENCE * float(np.fmax(1, SENTENCE_SECONDS / own.seconds))
        lenient = second.threshold(lenience * rate)
        if self.close_stranger is None:
            doubt = own.doubt if own.is_heard else max(own.doubt, UNHEARD_DOUBT)
            needed = lenient + doubt * (second.threshold(rate) - lenient)
        elif own.strangeness > UNFAMILIAR:  # this person's audio may differ from that of the gallery's others
            needed = lenient
        else:
            return -np.inf
        if second.score >= needed:
            return -np.inf
        own_range = max(own.ceiling - own.threshold(CLOSE_RATE), 1)
        return own.score + (needed - second.score) * own_range

    @property
    def _gallery_level(self) -> float:
        assert self.close_stranger is not None
        calibration = self.own.judge.fusion.count_calibration
        count = self.own.utterances
        return float(calibration.scale(count) * self.close_stranger + calibration.offset(count))

    @property
    def _gallery_doubt(self) -> float:
        """From 0 if the gallery's strangers score as the system expects, to 1 if they score plainly higher."""
        if self.close_stranger is None:
            return 0.0
        expected = self.own.threshold(CLOSE_RATE)
        shift = (self._gallery_level - expected) / max(self.own.ceiling - expected, 1e-9)
        return float(np.interp(shift, SHIFT_RANGE, (0, 1)))
