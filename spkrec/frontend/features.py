"""From cepstra to the features that the models see: deltas, normalisation, then voiced frames only."""

import numpy as np

from spkrec.arrays import Array
from spkrec.frontend.mfcc import Mfcc
from spkrec.frontend.settings import FrontEnd
from spkrec.frontend.streams import Stream

LEAST_VARIANCE = 1e-10  # as in Kaldi


class FeatureMaker:
    """The whole front end, after the speech detector if there is one."""

    def __init__(self, settings: FrontEnd) -> None:
        self.settings = settings
        self._mfcc = Mfcc(settings)

    def __call__(self, stream: Stream) -> Array | str:
        """An utterance's features, or the reason why there are none."""
        cepstra, log_energy = self._mfcc(stream)
        if not len(cepstra):
            return "no speech was found" if self.settings.speech_detector else "too short for one frame"
        frames = make_features(cepstra, log_energy, self.settings)
        return frames if len(frames) else "silence, with no voiced frame"


def make_features(cepstra: Array, log_energy: Array, settings: FrontEnd) -> Array:
    """Return (voiced frames, settings.dim), float32.

    Unvoiced frames are dropped last, so that deltas and normalisation see the audio as it was spoken.
    """
    features = add_deltas(cepstra, settings.delta_order, settings.delta_window)
    if settings.norm_means:
        features = normalise(features, settings.cmn_window, settings.norm_vars)
    return features.compress(voiced(log_energy, settings), axis=0) if settings.vad else features


def normalise(features: Array, window: int, norm_vars: bool) -> Array:
    """Subtract the mean of a centred window of frames, and perhaps divide by its standard deviation.

    As in Kaldi, a window that would pass an end of the utterance is moved inside it. So the frames near an end all
    share one window.
    """
    count = len(features)
    window = min(window, count)
    centred = features - features.mean(axis=0)  # so that the squares keep their digits

    def window_means(values: Array) -> Array:
        """(frames, F) to (windows, F)."""
        sums = np.empty((count - window + 1, values.shape[1]))
        sums[0] = np.ones(window, values.dtype) @ values[:window]
        np.subtract(values[window:], values[:-window], out=sums[1:])  # what each step to the right changes
        return sums.cumsum(axis=0) / window

    means = window_means(centred)
    own_window = (np.arange(count) - window // 2).clip(0, count - window)
    result = centred - means.astype(np.float32).take(own_window, axis=0)
    if norm_vars:
        variances = (window_means(centred**2) - means**2).clip(LEAST_VARIANCE)
        result /= np.sqrt(variances, dtype=np.float32).take(own_window, axis=0)
    return result


def voiced(log_energy: Array, settings: FrontEnd) -> Array:
    """Kaldi's energy rule: which frames pass a threshold that follows the recording's mean log energy."""
    loud = log_energy > settings.vad_energy_threshold + settings.vad_energy_mean_scale * log_energy.mean()
    if not (context := settings.vad_frames_context):
        return loud
    running, frames = np.append(0, loud.cumsum()), np.arange(len(loud))
    first, last = (frames - context).clip(0), (frames + context + 1).clip(max=len(loud))
    return running[last] - running[first] >= settings.vad_proportion_threshold * (last - first)


def add_deltas(cepstra: Array, order: int, window: int) -> Array:
    """Append regression slopes over `window` frames on each side. The end frames are repeated."""
    count, reach = len(cepstra), order * window
    scale = 2 * sum(lag * lag for lag in range(window + 1))
    slopes = cepstra.take(np.arange(-reach, count + reach), axis=0, mode="clip")
    columns = [cepstra]
    for _ in range(order):
        source, size, reach = slopes, len(slopes) - 2 * window, reach - window
        slopes = np.zeros((size, cepstra.shape[1]), np.float32)
        for lag in range(1, window + 1):
            slopes += lag / scale * (source[window + lag :][:size] - source[window - lag :][:size])
        columns.append(slopes[reach : reach + count])
    return np.hstack(columns)
