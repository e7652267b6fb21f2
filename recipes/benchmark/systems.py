"""Helpers of the benchmark of systems, in the working directory.

Usage: systems.py inputs|sherpa|sherpa-diarize|queries [DIVIDE]
"""

import importlib
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile

import spkrec
from spkrec.errors import reported
from spkrec.io.data_dir import read_data, write_data
from spkrec.io.pretrained import SEGMENTER, find_model
from spkrec.resources import set_num_threads
from spkrec.store.files import write_lines

DIM, UTTERANCES_EACH = 192, 20
GALLERY_SIZE = 100_000
# sherpa-onnx reads these facts about the segmentation model from its file.
SHERPA_METADATA = {
    "sample_rate": 16000,
    "window_size": 160_000,
    "receptive_field_size": 991,
    "receptive_field_shift": 270,
    "num_speakers": 3,
    "powerset_max_classes": 2,
    "num_classes": 7,
}


def inputs(divide: int) -> None:
    """Real speech for the networks. The vectors are simulated."""
    data = read_data(Path("data/ind"))
    few = [name for name in data.ids if data.labels.speakers[name] in data.speakers[:12]]
    write_data(Path("systems/few"), (data := data.subset(few)), force=True)
    speech = np.concatenate([soundfile.read(source, dtype="int16")[0] for source in data.recordings])
    soundfile.write("systems/five.wav", speech[: 5 * 16000], 16000)
    soundfile.write("systems/long.wav", np.resize(speech, 3600 * 16000 // divide**2), 16000)
    takes = [soundfile.read(source, dtype="int16")[0] for source in data.recordings[: 80 // min(divide, 8)]]
    talk = np.concatenate([takes[place] for place in np.random.default_rng(0).permutation(len(takes))])
    soundfile.write("systems/talk.wav", talk, 16000)
    random = np.random.default_rng(0)
    for size, count in {"small": 3000 // min(divide, 5), "large": 100_000 // divide**2}.items():
        speakers, ids = np.arange(count) // UTTERANCES_EACH, [f"u{k}" for k in range(count)]
        vectors = random.standard_normal((speakers[-1] + 1, DIM))[speakers] + 1.5 * random.standard_normal((count, DIM))
        spkrec.save_vectors(f"systems/{size}.npz", spkrec.Vectors(ids, vectors.astype(np.float32)), force=True)
        write_lines(
            Path(f"systems/{size}.utt2spk"), (f"{name} s{s}" for name, s in zip(ids, speakers, strict=True)), force=True
        )
    side = 1000 // divide
    write_lines(Path("systems/trials"), (f"u{a} u{side + b}" for a in range(side) for b in range(side)), force=True)


def sherpa() -> None:
    library = importlib.import_module("sherpa_onnx")  # a rival, and not something that spkrec needs
    config = library.SpeakerEmbeddingExtractorConfig(model=str(find_model("campplus")), num_threads=1)
    extractor = library.SpeakerEmbeddingExtractor(config)
    for source in read_data(Path("systems/few")).recordings:
        samples, rate = soundfile.read(source, dtype="float32")
        stream = extractor.create_stream()
        stream.accept_waveform(rate, samples)
        stream.input_finished()
        extractor.compute(stream)


def sherpa_diarize() -> None:
    import onnx

    library = importlib.import_module("sherpa_onnx")
    model = onnx.load(find_model(SEGMENTER))
    onnx.helper.set_model_props(model, {name: str(value) for name, value in SHERPA_METADATA.items()})
    onnx.save(model, "systems/segmentation.onnx")
    pyannote = library.OfflineSpeakerSegmentationPyannoteModelConfig(model="systems/segmentation.onnx")
    config = library.OfflineSpeakerDiarizationConfig(
        segmentation=library.OfflineSpeakerSegmentationModelConfig(pyannote=pyannote, num_threads=1),
        embedding=library.SpeakerEmbeddingExtractorConfig(model=str(find_model("campplus")), num_threads=1),
        clustering=library.FastClusteringConfig(),
    )
    samples, _ = soundfile.read("systems/talk.wav", dtype="float32")
    library.OfflineSpeakerDiarization(config).process(samples)


def queries(divide: int) -> None:
    """Print the seconds of a warm query."""

    def cost(work: Callable[[], object]) -> float:
        times = []
        for _ in range(15):
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
        return float(np.median(times))

    system, audio, size = spkrec.System.load("systems/system.h5"), "systems/five.wav", GALLERY_SIZE // divide**2
    gallery = spkrec.Gallery.load(system, "systems/gallery.h5")
    costs = {
        "extraction alone": cost(lambda: system.query(audio)),
        "verify": cost(lambda: gallery.verify("Anna", audio)),
    }
    set_num_threads(2)
    costs["verify, on two threads"] = cost(lambda: gallery.verify("Anna", audio))
    set_num_threads(1)
    for number, vector in enumerate(np.random.default_rng(0).standard_normal((size, system.dim), np.float32)):
        gallery.enroll(str(number), vector, force=True)
    print(json.dumps(costs | {f"identify among {size:,} people": cost(lambda: gallery.identify(audio))}))


if __name__ == "__main__":
    with reported():
        name, *arguments = sys.argv[1:]
        tools: dict[str, Callable[..., None]] = {
            "inputs": inputs,
            "sherpa": sherpa,
            "sherpa-diarize": sherpa_diarize,
            "queries": queries,
        }
        tools[name](*map(int, arguments))
