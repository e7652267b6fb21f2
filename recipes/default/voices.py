"""Fitting the model of voices, which diarization uses, to short windows of speech."""

import numpy as np
from rows import Rows

from spkrec.arrays import Array, unit_length
from spkrec.backend.speakers import Labelled, mean_and_cov, speaker_stats
from spkrec.speakers.voice_model import VoiceModel

# These were chosen on simulated conversations of other speakers. The network is made for the cosine, and three small
# corpora can improve on that only a little.
TOWARDS_COSINE = 0.9
CHANNEL_WEIGHT = 2  # the directions in which channels differ say little about who speaks, so they count as noise
CHANNEL_SHARE = 0.8  # of their covariance is taken from that of the voices


def fit_voice_model(data: Rows) -> VoiceModel:
    """A class is one person through one channel, because a recording has one channel."""
    is_known = np.asarray(~np.isnan(data.windows).any(axis=1))
    windows = unit_length(data.windows.astype(np.float64))
    classes = (data.people * (data.channels.max() + 1) + data.channels)[is_known]
    stats = speaker_stats(Labelled(windows[is_known], classes), np.asarray)
    mean, total_cov = mean_and_cov(windows[is_known])
    within_cov = stats.within_scatter() / stats.within_dof
    _, channel_cov = mean_and_cov(np.array([windows[cell].mean(axis=0) for cell in data.each_cell(is_known)]))

    across_cov = _shrunk(total_cov - within_cov - CHANNEL_SHARE * channel_cov)
    return VoiceModel.of(
        mean, np.eye(len(mean), dtype=np.float32), across_cov, _shrunk(within_cov) + CHANNEL_WEIGHT * channel_cov
    )


def _shrunk(cov: Array) -> Array:
    return (1 - TOWARDS_COSINE) * cov + TOWARDS_COSINE * np.trace(cov) / len(cov) * np.eye(len(cov))
