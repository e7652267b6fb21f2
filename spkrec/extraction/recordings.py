"""Running a front end over recordings, and keeping track of the utterances that give no result."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from spkrec.arrays import Array
from spkrec.data.directory import DataDirectory, Utterance, by_recording
from spkrec.errors import SpkrecError
from spkrec.frontend.resampling import resample
from spkrec.frontend.streams import SampleRate, Stream
from spkrec.io.audio import Recording, open_recording
from spkrec.logs import QuietableLog, progress
from spkrec.resources import parallel_map
from spkrec.store.shards import Job, share

log = QuietableLog(__name__)

LISTED_PROBLEMS = 200
BATCH_UTTERANCES, BATCH_SECONDS = 32, 600  # one thread's share at a time

Outcome = TypeVar("Outcome")
Problems = dict[str, str]  # what is wrong with the audio, by id


@dataclass
class AudioRun(Generic[Outcome]):
    """One job's pass over audio. Faults are collected and not raised, so that the user hears of all of them at once."""

    data: DataDirectory
    rate: SampleRate
    skip_unreadable: bool = False
    job: Job | None = None
    may_be_empty: bool = False  # as a job's share always may
    left_out: dict[str, str] = field(default_factory=dict)  # the reason, by id
    _problems: Problems = field(default_factory=dict)
    rates: dict[str, int] = field(default_factory=dict)  # by source
    _seconds: dict[str, float] = field(default_factory=dict)  # by id

    @property
    def utterances(self) -> list[Utterance]:
        return [self.data.utterances[index] for index in share(self.job, len(self.data.utterances))]

    def check_headers(self) -> None:
        """Refuse now what the headers alone can tell. No pipe is run."""
        recordings = [group for group in by_recording(self.utterances) if not group[0].is_pipe]
        for group in progress(recordings, len(recordings), "headers"):
            for utterance, recording in self._opened(group, header_only=True):
                if recording.has_length:
                    self._seconds[utterance.id] = len(recording.samples(utterance)) / recording.rate
        self._refuse_problems()

    def results(self, work: Callable[[Iterable[Stream]], Iterable[Outcome | str]]) -> Iterator[tuple[str, Outcome]]:
        """The id and result of each utterance that has one. `work` gives a reason in place of a missing result."""

        def run(batch: list[Utterance]) -> list[tuple[str, Outcome | str]]:
            ids: list[str] = []

            def streams() -> Iterator[Stream]:
                for group in by_recording(batch):
                    for utterance, recording in self._opened(group):
                        ids.append(utterance.id)
                        yield self._stream(utterance, recording)

            outcomes = list(work(streams()))
            return list(zip(ids, outcomes, strict=True))

        utterances, count = [utterance for utterance in self.utterances if utterance.id not in self._problems], 0
        for batch in progress(parallel_map(run, self._batches(utterances)), len(utterances), "utterances", len):
            for name, outcome in batch:
                if isinstance(outcome, str):
                    self.left_out[name] = outcome
                elif name not in self._problems:
                    count += 1
                    yield name, outcome
        self._refuse_problems()
        self.left_out |= {u.id: self._problems[u.id] for u in self.utterances if u.id in self._problems}
        self._report(count)

    def _batches(self, utterances: list[Utterance]) -> Iterator[list[Utterance]]:
        batch: list[Utterance] = []
        for group in by_recording(utterances):
            batch += group
            seconds = sum(self._seconds.get(utterance.id, BATCH_SECONDS / 8) for utterance in batch)
            if len(batch) >= BATCH_UTTERANCES or seconds >= BATCH_SECONDS:
                yield batch
                batch = []
        yield batch

    def _opened(self, group: Sequence[Utterance], header_only: bool = False) -> Iterator[tuple[Utterance, Recording]]:
        """The utterances of one recording that pass the checks of its header."""
        try:
            with open_recording(group[0], header_only) as recording:
                self.rate.require(recording.rate)
                self.rates[group[0].source] = recording.rate
                for utterance in group:
                    try:
                        recording.samples(utterance)
                    except SpkrecError as error:
                        self._problems[utterance.id] = str(error)
                    else:
                        yield utterance, recording
        except SpkrecError as error:
            self._problems.update({utterance.id: str(error) for utterance in group})

    def _stream(self, utterance: Utterance, recording: Recording) -> Iterator[Array]:
        try:
            yield from resample(recording.blocks(utterance), recording.rate, self.rate.hertz)
        except SpkrecError as error:
            self._problems[utterance.id] = str(error)

    def _refuse_problems(self) -> None:
        if self._problems and not self.skip_unreadable:
            lines = [
                f"  {u.id} ({u.source}): {self._problems[u.id]}" for u in self.utterances if u.id in self._problems
            ]
            more = [f"  and {len(lines) - LISTED_PROBLEMS:,} more"] * (len(lines) > LISTED_PROBLEMS)
            heading = (
                f"{self.data.path}: {len(lines):,} of {len(self.utterances):,} utterances cannot be read. "
                "Correct them, or add `skip_unreadable`."
            )
            raise SpkrecError("\n".join([heading, *lines[:LISTED_PROBLEMS], *more]))

    def _report(self, count: int) -> None:
        for rate, number in sorted(Counter(self.rates.values()).items()):
            if rate != self.rate.hertz:
                log.info("resampled %d recordings from %d Hz to %d Hz", number, rate, self.rate.hertz)
        for name, reason in self.left_out.items():
            log.warning("left out %s: %s", name, reason)
        if not (count or self.job or self.may_be_empty):
            raise SpkrecError(
                f"{self.data.path}: every utterance was left out, for the reasons above. Check the audio."
            )
