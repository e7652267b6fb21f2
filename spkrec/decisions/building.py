"""From vectors that are labelled, partly labelled or not at all, to a trained score."""

from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.backend.model import Backend
from spkrec.backend.speakers import UNLABELLED, Labelled
from spkrec.backend.validation import MIN_SPEAKERS, repeated_speakers
from spkrec.decisions.embeddings import Embeddings
from spkrec.decisions.training import Trained, train, train_on_strangers
from spkrec.decisions.training_set import Excerpts, TrainingSet
from spkrec.errors import SpkrecError
from spkrec.speakers.guessing import with_clusters

MIN_RECORDINGS = 20  # without calibration. They make 190 pairs, which can just show a false-alarm rate of 1%.
MIN_PEOPLE = 10  # among those recordings
MIN_UTTERANCES = 2 * MIN_SPEAKERS
USELESS_EER = 0.33  # guessing gives 0.5, and labels that name words or moods give over 0.4
NEEDED = (
    f"A system needs {MIN_SPEAKERS} speakers with two utterances each, from two sessions if sessions are known. "
    f"Or it needs {MIN_RECORDINGS} recordings, of {MIN_PEOPLE} people or more. "
    "It gets much better with 40 speakers who have several sessions. If the speakers' folders are deeper, "
    "run 'spkrec make-data' with another level of speakers first."
)


class Built(NamedTuple):
    trained: Trained
    data: Labelled  # all that it learnt from, with the guessed speakers and the excerpts
    num_clusters: int  # of the speakers, those who were found by clustering


def build(
    data: Labelled,
    embeddings: Embeddings,
    excerpts: Excerpts | None = None,
    start: Backend | None = None,
    seed: int = 0,
) -> Built:
    """`embeddings` holds the same vectors as `data`. `start` is an old domain's model."""
    clustered, is_regular = with_clusters(data, start, seed)
    is_guess = clustered.speakers != data.speakers
    if len(repeated_speakers(clustered)) < MIN_SPEAKERS:
        training = TrainingSet.of(_as_strangers(clustered, is_regular), embeddings, is_guess, excerpts)
        return Built(train_on_strangers(training, seed), training.data, num_clusters=0)

    training = TrainingSet.of(clustered, embeddings, is_guess, excerpts)
    trained = train(training, start, seed)
    _require_useful(trained)
    return Built(trained, training.data, len(np.unique(clustered.speakers[is_guess])))


def _as_strangers(data: Labelled, is_regular: Array) -> Labelled:
    """Each vector that is in no cluster, and has no label, is taken for a person of its own."""
    is_alone = (data.speakers == UNLABELLED) & ~is_regular
    # Vectors of one session, such as a recording and its changed copy, are never compared. So they count once.
    num_people = len(data.speaker_numbers) + len(np.unique(data.session_numbers[is_alone]))
    if num_people < MIN_PEOPLE or len(np.unique(data.session_numbers)) < MIN_RECORDINGS:
        people = "one person" if num_people == 1 else f"{num_people} people"
        raise SpkrecError(f"its {len(is_alone):,} utterances seem to come from {people}, which is too few. {NEEDED}")
    return data.with_strangers(is_alone)


def _require_useful(trained: Trained) -> None:
    assert trained.held_out
    eer = trained.held_out.system.eer
    if eer > USELESS_EER:
        raise SpkrecError(
            f"a system built on this would be wrong {eer:.0%} of the time on held-out speakers, which is close to "
            "guessing. Check that the folders or labels name speakers, and not words, rooms or days. "
            "'spkrec make-data' can take the speakers from another level of folders, or from none."
        )
