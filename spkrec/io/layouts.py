"""The lists that we know: what their columns mean, what headers call them, and in which orders they come."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from spkrec.data.trials import NONTARGET, OTHER_CLASS, TARGET

LABELS = (
    dict.fromkeys(["target", "tgt", "tar", "same", "true", "yes", "1", "1.0"], TARGET)
    | dict.fromkeys(["nontarget", "non-target", "non_target", "non", "imp", "impostor", "different"], NONTARGET)
    | dict.fromkeys(["false", "no", "0", "0.0", "-1"], NONTARGET)
    | dict.fromkeys(["spoof", "spoofed", "fake", "deepfake", "replay", "unknown", "ignore", "excluded"], OTHER_CLASS)
)
NUMBER = re.compile("[-+\N{MINUS SIGN}]?((\\d+[.,]?\\d*|[.,]\\d+)(e[-+]?\\d+)?|nan|inf|infinity)", re.IGNORECASE)

# What a header may call each role, in lower case, without punctuation and without a final "id", "ids" or "name".
HEADER_WORDS = {
    "enroll": "enroll enrol enrollment enrolment model speaker spk reference enrollutt enrollfile targetspeakermodel",
    "test": "test segment probe utterance utt testutt testfile testsegment ivector testivector",
    "label": "label key targettype target type class truth answer istarget",
    "score": "score scores llr similarity",
    "side": "side",
    "scored": "isscored",
    "utterance": "utterance utterances utt utts segment cut id key ivector modelivectorids5",
    "speaker": "speaker spk model label person client subject targetspeakermodel",
    "session": "session chapter",
    "recording": "recording reco rec utterance utt id key",
    "path": "audiofilepath path filepath wav wavpath audio audiopath file command",
    "start": "start begin starttime offset",
    "end": "end endtime",
    "stop": "stop",
    "duration": "duration",
    "channel": "channel",
    "num_speakers": "numspeakers",
    "id": "id utterance utt segment speaker spk model file",
    "value": "condition gender sex group language value session count numutts",
}


def is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell))


def _is_word(cell: str) -> bool:
    return len(cell.split()) == 1


# What a cell must look like. A role that is not here takes any text.
CELL_CHECKS: dict[str, Callable[[str], bool]] = {
    "label": lambda cell: cell.lower() in LABELS,
    "side": lambda cell: cell.lower() in ("a", "b"),
    "scored": lambda cell: cell.lower() in ("y", "n"),
    "score": is_number,
    **dict.fromkeys(["start", "end", "stop"], lambda cell: not cell or is_number(cell)),
    **dict.fromkeys(["utterance", "recording", "test"], _is_word),
}


@dataclass(frozen=True)
class ListKind:
    """In a layout, "-" is a column that is not used, and "..." stands for any further columns."""

    needs: tuple[str, ...]  # a file must have all the roles of one of these
    layouts: tuple[str, ...]  # for a file without a header
    other_roles: str = ""  # that only a header can name
    ends_in_text: bool = False  # the last column is the rest of the line, spaces included
    advice: str = ""  # for a file that cannot be read
    plural_role: str = ""  # one of its cells may hold several ids

    @property
    def roles(self) -> list[str]:
        words = " ".join([*self.needs, *self.layouts, self.other_roles]).split()
        return [role for role in dict.fromkeys(words) if role in HEADER_WORDS]


LABELLED_SCORES = (
    "enroll test score label ...",  # WeSpeaker, 3D-Speaker
    "enroll test label score",  # SpeechBrain
)
WITHOUT_IDS = ("score label", "label score")  # Kaldi's compute-eer
TRIALS = ListKind(
    ("enroll test", "score label"),
    (
        "enroll test label",  # Kaldi, VOiCES
        "enroll test",
        "label enroll test",  # VoxCeleb
        "enroll test - label",  # spoofing-aware verification
        "enroll test side",  # NIST, here and below
        "enroll test side label ...",
        "enroll test side label scored ...",
        "enroll test label - ...",
        *LABELLED_SCORES,
        *WITHOUT_IDS,
    ),
)
SCORES = ListKind(
    ("enroll test score", "score label", "score"),
    (
        "enroll test score",  # Kaldi
        "score enroll test",  # VoxSRC
        "enroll test side score",  # NIST
        *LABELLED_SCORES,
        *WITHOUT_IDS,
        "score",  # a challenge's submission, in the order of its key
    ),
)
MANIFEST_ROLES = "path speaker session start end stop duration channel"
UTT2SPK = ListKind(("utterance speaker", "path speaker"), ("utterance speaker",), f"side {MANIFEST_ROLES}")
SPK2UTT = ListKind(("speaker utterance",), ("speaker utterance ...", "speaker utterance side"), plural_role="utterance")
WAV_SCP = ListKind(("recording path", "path"), ("recording path",), f"{MANIFEST_ROLES} num_speakers", ends_in_text=True)
SEGMENTS = ListKind(
    ("utterance recording start end", "utterance recording start stop"),
    ("utterance recording start end", "utterance recording start end channel"),
)
VALUES = ListKind(("id value",), ("id value",))
CONDITIONS = ListKind(("id value",), ("id value",), advice=" Or name one column with `condition_column`.")
IDS = ListKind(("utterance", "path"), ("utterance ...",), "speaker start")
