"""Refusing an experiment whose test speakers were seen in training. Its error rates would be too good to be true."""

from collections.abc import Collection, Iterable, Mapping

from spkrec.errors import SpkrecError, first_few


def require_unseen(
    source: object,
    ids: Collection[str],
    utt2spk: Mapping[str, str],
    tested: Collection[str],
    known: Mapping[str, str] = {},
) -> None:
    """`ids` are the training utterances, and `utt2spk` their labels. `tested` are the ids that the trials use.

    A tested id gives its speaker away by a label (in `utt2spk` or `known`), by being a speaker's name, or by holding
    that name in the place where all the training ids hold theirs.
    """
    if shared := [name for name in tested if name in ids]:
        _refuse(f"{source} holds utterances that the trials use", shared)
    labels = {name: utt2spk[name] for name in ids if name in utt2spk}
    speakers = set(labels.values())
    named = {known.get(name) or utt2spk.get(name, name) for name in tested}
    unlabelled = (name for name in tested if name not in known and name not in utt2spk)
    if seen := speakers & (named | _speakers_in_ids(labels, unlabelled)):
        _refuse(f"{source} holds speakers that the trials test", sorted(seen))


def _speakers_in_ids(labels: Mapping[str, str], others: Iterable[str]) -> set[str]:
    lengths = {len(speaker) for speaker in labels.values()}
    places = [k for k in range(8) if all(name.startswith(speaker, k) for name, speaker in labels.items())]
    if not (labels and places):
        return set()
    start = places[0]
    followers = {name[start + len(speaker) :][:1] for name, speaker in labels.items()}
    if not any(map(str.isalnum, followers)):  # a mark such as - or / ends the speaker's name
        return {name[start:][:size] for name in others for size in lengths if name[start + size :][:1] in followers}
    id_lengths = set(map(len, labels))
    if len(lengths) == len(id_lengths) == 1:  # fields of a fixed width
        return {name[start:][: min(lengths)] for name in others if len(name) in id_lengths}
    return set()


def _refuse(problem: str, names: list[str]) -> None:
    raise SpkrecError(
        f"{problem}: {first_few(names)}. The error rates would be too good. Train and adapt on other speakers. "
        "If you mean it, or if only the names are the same, add --allow-overlap."
    )
