"""A set of utterances, as a Kaldi data directory or a manifest describes it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from numbers import Integral
from pathlib import Path

from spkrec.data.labels import Labels
from spkrec.errors import SpkrecError


@dataclass(frozen=True)
class Utterance:
    """A stretch of one channel of a file, or of a command's output."""

    id: str
    source: str  # a path, or a command that ends in |
    channel: int | None = None  # from 0; None demands mono
    start: float = 0.0
    end: float | None = None  # None for the end of the recording
    recording: str = ""  # the id of the source, if it has one of its own
    in_samples: bool = False  # start and end count samples, not seconds

    @property
    def is_pipe(self) -> bool:
        return self.source.endswith("|")

    @property
    def is_whole(self) -> bool:
        return not self.start and self.end is None


@dataclass(frozen=True)
class DataDirectory:
    path: Path | str
    utterances: list[Utterance]
    labels: Labels = field(default_factory=Labels)
    other_lists: dict[str, dict[str, str]] = field(default_factory=dict)  # by file name, such as utt2dur or spk2gender
    is_list: bool = False  # its ids come from a list, and are not the names of files

    @classmethod
    def of_files(
        cls, audio: Mapping[str, object], utt2spk: dict[str, str], sessions: Mapping[str, str] = {}
    ) -> "DataDirectory":
        """The utterances in `utt2spk`, each of which is one whole file."""
        return cls("the data", [Utterance(name, str(audio[name])) for name in utt2spk], Labels(utt2spk, dict(sessions)))

    @property
    def ids(self) -> list[str]:
        return [utterance.id for utterance in self.utterances]

    @property
    def speakers(self) -> list[str]:
        return sorted({self.labels.speakers[name] for name in self.ids if name in self.labels.speakers})

    @property
    def sessions(self) -> list[str]:
        return sorted({self.labels.sessions[name] for name in self.ids if name in self.labels.sessions})

    @property
    def recordings(self) -> list[str]:
        return list(dict.fromkeys(utterance.source for utterance in self.utterances))

    @property
    def durations(self) -> dict[str, float]:
        """Seconds, for the utterances whose start and end say it. For the others, only the audio can tell."""
        return {u.id: u.end - u.start for u in self.utterances if u.end is not None and not u.in_samples}

    def subset(self, ids: Collection[str]) -> "DataDirectory":
        return replace(self, utterances=[utterance for utterance in self.utterances if utterance.id in ids])


def by_recording(utterances: Iterable[Utterance]) -> list[list[Utterance]]:
    """Neighbouring utterances of one recording, which is then opened or decoded once."""
    return [list(group) for _, group in groupby(utterances, lambda utterance: utterance.source)]


def chosen_channel(channel: int | None) -> int | None:
    """A user's choice of channel, as `Utterance` holds it. Both None and, as in Kaldi, -1 demand mono."""
    if channel is None:
        return None
    if isinstance(channel, bool) or not isinstance(channel, Integral) or channel < -1:
        raise SpkrecError(f"`channel` is {channel!r}. Give a whole number from 0, or -1 for mono.")
    return None if channel == -1 else int(channel)
