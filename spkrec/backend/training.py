"""From labelled vectors to a back end, with every setting given. `tuning` chooses the ones that users leave out."""

from dataclasses import dataclass, replace

import numpy as np

from spkrec.arrays import Array, checked_vectors
from spkrec.backend import full_plda, plda, transforms
from spkrec.backend.model import Backend, Chain
from spkrec.backend.speakers import UNLABELLED, Labelled, SpeakerStats, mean_and_cov, speaker_stats
from spkrec.errors import SpkrecError, require_choice, size_that_fits
from spkrec.logs import QuietableLog

log = QuietableLog(__name__)

MODELS = ("splda", "two-cov", "full", "cosine")
DEFAULT_RANK = 400
DEFAULT_SESSION_RANK = 150


@dataclass(frozen=True)
class Design:
    """What to train. A rank of None is the default, lowered to what the data supports."""

    model: str = "splda"
    rank: int | None = None
    session_rank: int | None = None
    num_iters: int | None = None  # by default, until EM converges
    lda: bool = False
    lda_dim: int | None = None  # by default half the dimensions
    wccn: bool = False
    length_norm: bool = True

    def __post_init__(self) -> None:
        require_choice("model", self.model, MODELS)
        for name in ("rank", "session_rank", "num_iters", "lda_dim"):
            if (value := getattr(self, name)) is not None and not (isinstance(value, int | np.integer) and value > 0):
                raise SpkrecError(f"`{name}` is {value!r}. Give a whole number from 1.")
        if self.rank and self.model not in ("splda", "full"):
            raise SpkrecError(f"`model` {self.model} has no rank. Leave out `rank`, or use `model` splda.")
        if self.session_rank and self.model != "full":
            raise SpkrecError("`session_rank` needs `model` full. Add that, or leave it out.")


class Trainer:
    """Trains back ends on one set of vectors, and computes their mean and covariance only once.

    With `whiten_on`, the training vectors are centred on their own mean but whitened like that set,
    and the model scores about that set's mean.
    """

    def __init__(self, data: Labelled, whiten_on: Array | None = None) -> None:
        self.data = data
        rows = np.flatnonzero(data.speakers != UNLABELLED)
        self.num_speakers, self.num_utterances = len(data.speaker_numbers), len(rows)
        self.own_mean, own_cov = mean_and_cov(data.vectors, rows)
        self.basis = transforms.spanned_basis(own_cov, len(rows))
        self.whiten_on = whiten_on
        self.center, cov = (self.own_mean, own_cov) if whiten_on is None else mean_and_cov(whiten_on)
        self.cov = self.basis @ cov @ self.basis.T
        self._stats: dict[tuple[object, ...], tuple[Chain, SpeakerStats]] = {}

    def resolve(self, design: Design, strict: bool = True) -> Design:
        """Fill in the ranks. One that the data cannot support is refused or, if not `strict`, lowered."""

        def fit(name: str, asked: int | None, default: int, most: int, reason: str) -> int:
            if dim <= most:
                most, reason = dim, f"the vectors have {dim} dimensions"
            return size_that_fits(name, asked, default, most, reason) if strict else min(asked or default, most)

        dim, by_speakers = len(self.basis), (self.num_speakers - 1, f"there are {self.num_speakers:,} speakers")
        if design.lda or design.lda_dim:
            dim = fit("lda_dim", design.lda_dim, (dim + 1) // 2, *by_speakers)
            design = replace(design, lda_dim=dim)
        if design.model in ("splda", "full"):
            design = replace(design, rank=fit("rank", design.rank, DEFAULT_RANK, *by_speakers))
        if design.model == "full":
            reason = f"there are {self.num_utterances:,} utterances of {self.num_speakers:,} speakers"
            most = self.num_utterances - self.num_speakers
            rank = fit("session_rank", design.session_rank, DEFAULT_SESSION_RANK, most, reason)
            design = replace(design, session_rank=rank)
        return design

    def train(self, design: Design, whitening_shrink: float = 0.0, without: Array | None = None) -> Backend:
        """The plain model: its covariances are not shrunk. The speakers in `without` count only for the chain."""
        design = self.resolve(design)
        if design.model == "cosine":
            return self._cosine(self._chain(design, whitening_shrink))
        key = replace(design, num_iters=None), whitening_shrink
        if key not in self._stats:
            chain = self._chain(design, whitening_shrink)
            self._stats[key] = chain, speaker_stats(self.data, chain.apply)
        chain, stats = self._stats[key]
        if without is not None:
            part = speaker_stats(self.data.only(without), chain.apply)
            stats = stats.without(part, np.isin(self.data.speaker_numbers, without))
        model = _fit_plda(stats, chain, design)
        if design.model == "two-cov":
            model = plda.with_full_rank(model, stats)
        scoring_chain, zero = replace(chain, center=self.center), np.zeros(chain.dim)
        return Backend(scoring_chain, zero, model.across_cov, model.within_cov, design.rank or chain.dim)

    def _cosine(self, chain: Chain) -> Backend:
        """The cosine ranks trials as this isotropic model does, which also gives `recenter` its scale."""
        half = np.eye(chain.dim) * np.mean(chain.apply(self.data.vectors[:10_000]) ** 2) / 2
        return Backend(replace(chain, center=self.center), np.zeros(chain.dim), half, half, chain.dim, scoring="cosine")

    def _chain(self, design: Design, whitening_shrink: float) -> Chain:
        return Chain(self.own_mean, self._projection(design, whitening_shrink), design.length_norm)

    def _projection(self, design: Design, whitening_shrink: float) -> Array:
        projection = self.basis
        if design.model != "cosine" or self.whiten_on is not None:
            count = self.num_utterances if self.whiten_on is None else len(self.whiten_on)
            projection = transforms.whitening(self.cov, count, whitening_shrink) @ projection
        if design.lda_dim or design.wccn:
            stats = speaker_stats(self.data, Chain(self.own_mean, projection, length_norm=False).apply)
            _require_variation(stats)
            if design.lda_dim:
                directions = transforms.lda(stats, design.lda_dim)
                projection, stats = directions @ projection, stats.projected(directions)
            if design.wccn:
                projection = transforms.wccn(stats) @ projection
        return projection


def _require_variation(stats: SpeakerStats) -> None:
    between = np.einsum("ij,ij,i->", stats.speaker_sums, stats.speaker_sums, 1 / stats.counts)
    if between > (1 - transforms.SINGULAR) * np.trace(stats.scatter):
        raise SpkrecError("each speaker's vectors are all equal, so nothing shows how a voice varies. Check them.")


def _fit_plda(stats: SpeakerStats, chain: Chain, design: Design) -> plda.Plda:
    _require_variation(stats)
    if design.rank and design.session_rank:
        return full_plda.train(stats, design.rank, design.session_rank, design.num_iters)
    within_cov = stats.within_scatter() / stats.within_dof
    if not plda.within_is_singular(stats, np.diag(np.diag(stats.scatter)) / stats.num_utterances):
        return plda.train(stats, design.rank, design.num_iters, within_cov)
    log.info(
        "%d utterances of %d speakers do not show within-speaker variation in all %d dimensions: "
        "added %d pseudo-utterances of isotropic noise",
        *(stats.num_utterances, stats.num_speakers, chain.dim, chain.dim),
    )
    return plda.train(stats, design.rank, design.num_iters, chain.shrunk(within_cov, 1), pseudo_utterances=chain.dim)


def require_speakers(data: Labelled) -> None:
    """Refuse labels from which no model can be learnt."""
    checked_vectors(data.vectors)
    num_speakers = len(data.speaker_numbers)
    if num_speakers < 2:
        raise SpkrecError("it names fewer than two speakers. Label at least two.")
    if num_speakers == np.count_nonzero(data.speakers != UNLABELLED):
        raise SpkrecError(
            "every speaker has one utterance, so nothing shows how a voice varies. "
            "Give lines of 'utterance speaker' in which speakers recur."
        )
