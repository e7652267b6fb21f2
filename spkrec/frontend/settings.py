"""The front end's settings, under Kaldi's names. The command line is generated from them."""

import math
from dataclasses import dataclass, field, fields
from typing import TypeVar

from spkrec.errors import SpkrecError

Value = TypeVar("Value")
FIRST_SETTINGS = 24  # those of format 1. Add new settings at the end, with a default that changes nothing.
WINDOWS = ("povey", "hamming", "hanning", "rectangular")


def _setting(default: Value, meaning: str, low: float = -math.inf, high: float = math.inf) -> Value:
    return field(default=default, metadata={"help": meaning, "range": (low, high)})


@dataclass(frozen=True)
class FrontEnd:
    sample_frequency: float = _setting(8000.0, "Rate in Hz. Audio at a higher rate is resampled.", 1000, 192000)
    frame_length: float = _setting(25.0, "Frame length in ms.", 2, 500)
    frame_shift: float = _setting(10.0, "Frame shift in ms.", 1, 500)
    snip_edges: bool = _setting(True, "Keep only frames that fit; otherwise mirror the ends of the audio.")
    dither: float = _setting(1.0, "Noise floor in 16-bit steps. Its expected power is added, not random noise.", 0)
    preemphasis_coefficient: float = _setting(0.97, "Pre-emphasis.", 0, 1)
    window_type: str = _setting("povey", f"One of {', '.join(WINDOWS)}.")
    num_mel_bins: int = _setting(23, "Mel filters.", 3, 512)
    low_freq: float = _setting(20.0, "Lower edge of the filters in Hz.", 0)
    high_freq: float = _setting(0.0, "Upper edge in Hz; 0 or less counts down from half the rate.")
    num_ceps: int = _setting(20, "Cepstral coefficients, the zeroth included.", 1)
    cepstral_lifter: float = _setting(22.0, "Liftering constant; 0 for none.", 0)
    use_energy: bool = _setting(True, "Put log energy in place of the zeroth coefficient.")
    energy_floor: float = _setting(0.0, "Floor on a frame's energy.", 0)
    delta_order: int = _setting(1, "1 appends deltas, 2 also double deltas.", 0, 3)
    delta_window: int = _setting(3, "Frames on each side of a delta.", 1, 50)
    norm_means: bool = _setting(True, "Subtract the short-time mean. Off, nothing is normalised.")
    norm_vars: bool = _setting(True, "Also divide by the short-time standard deviation.")
    cmn_window: int = _setting(300, "Frames in the centred normalisation window.", 2, 10**7)
    vad: bool = _setting(True, "Keep only voiced frames.")
    vad_energy_threshold: float = _setting(5.5, "Constant part of the log energy threshold.")
    vad_energy_mean_scale: float = _setting(0.5, "Share of the mean log energy added to the threshold.", 0)
    vad_frames_context: int = _setting(0, "Frames on each side that vote on a frame.", 0, 1000)
    vad_proportion_threshold: float = _setting(0.6, "Share of those frames that must pass.", 0, 1)
    speech_detector: bool = _setting(False, "First cut out music and noise with Silero's neural speech detector.")

    def __post_init__(self) -> None:
        for setting in fields(self):
            value, (low, high) = getattr(self, setting.name), setting.metadata["range"]
            if setting.type is float and isinstance(value, int):  # 8000 and 8000.0 must give one fingerprint
                object.__setattr__(self, setting.name, float(value))
            if not isinstance(value, str) and not (math.isfinite(value) and low <= value <= high):
                raise SpkrecError(f"`{setting.name}` is {value}. Give a number from {low} to {high}.")
        if self.window_type not in WINDOWS:
            raise SpkrecError(f"`window_type` is {self.window_type!r}. Choose one of {', '.join(WINDOWS)}.")
        if self.num_ceps > self.num_mel_bins:
            raise SpkrecError(f"`num_ceps` {self.num_ceps} exceeds `num_mel_bins` {self.num_mel_bins}. Lower it.")
        if self.frame_shift > self.frame_length:
            raise SpkrecError("`frame_shift` exceeds `frame_length`, which would skip audio. Lower it.")
        if not self.low_freq < self.top_freq <= self.rate / 2:
            raise SpkrecError(
                f"filters from {self.low_freq:g} to {self.top_freq:g} Hz do not fit audio at {self.rate} Hz. "
                "Change `low_freq`, `high_freq` or `sample_frequency`."
            )

    @property
    def identity(self) -> dict[str, object]:
        """What the fingerprint covers. Later settings count only when changed, so adding one alters no fingerprint."""
        return {
            setting.name: getattr(self, setting.name)
            for index, setting in enumerate(fields(self))
            if index < FIRST_SETTINGS or getattr(self, setting.name) != setting.default
        }

    @property
    def rate(self) -> int:
        return round(self.sample_frequency)

    @property
    def top_freq(self) -> float:
        return self.high_freq if self.high_freq > 0 else self.rate / 2 + self.high_freq

    @property
    def frame_samples(self) -> int:
        return int(self.rate * self.frame_length / 1000)

    @property
    def shift_samples(self) -> int:
        return int(self.rate * self.frame_shift / 1000)

    @property
    def dim(self) -> int:
        return self.num_ceps * (self.delta_order + 1)

    def seconds(self, num_frames: float) -> float:
        return round(float(num_frames)) * self.frame_shift / 1000
