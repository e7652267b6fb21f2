"""Finding a pretrained model: by path, in the user's folder of models, or on Hugging Face."""

import hashlib
import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from spkrec.errors import SpkrecError
from spkrec.neural import graphs

log = logging.getLogger(__name__)

FOLDER_VARIABLE = "SPKREC_MODELS"
CLUSTER_VARIABLES = ("SLURM_JOB_ID", "SGE_TASK_ID", "PBS_JOBID", "LSB_JOBID")
SPEECH_DETECTOR, SEGMENTER = "silero-vad", "segmentation"


class Published(NamedTuple):
    """Where a model is on Hugging Face. The revision and the hash are pinned, so its content cannot change."""

    repository: str
    file: str
    revision: str
    sha256: str
    family: str | None = None


PUBLISHED = {
    "campplus": Published(
        "csukuangfj/speaker-embedding-models",
        "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
        revision="0743f301363dec56491a490f6d6cbc9d67f9a3bf",
        sha256="aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
        family="3d-speaker",
    ),
    "resnet34": Published(
        "Wespeaker/wespeaker-voxceleb-resnet34-LM",
        "voxceleb_resnet34_LM.onnx",
        revision="f0c48c298fd835726c27956a5d617bad7115627e",
        sha256="7bb2f06e9df17cdf1ef14ee8a15ab08ed28e8d0ef5054ee135741560df2ec068",
        family="wespeaker",
    ),
    SPEECH_DETECTOR: Published(
        "onnx-community/silero-vad",
        "onnx/model.onnx",
        revision="e71cae966052b992a7eca6b17738916ce0eca4ec",
        sha256="a4a068cd6cf1ea8355b84327595838ca748ec29a25bc91fc82e6c299ccdc5808",
    ),
    SEGMENTER: Published(
        "onnx-community/pyannote-segmentation-3.0",
        "onnx/model.onnx",
        revision="733a93b6473d019a773298e08cefa686894b1854",
        sha256="057ee564753071c0b09b5b611648b50ac188d50846bff5f01e9f7bbf1591ea25",
    ),
}


def find_model(name: str | Path, is_job: bool = False) -> Path:
    """The file of a model. One of many jobs never downloads, because they would all do so at once."""
    folder = os.environ.get(FOLDER_VARIABLE)
    for path in (Path(name), *([Path(folder, f"{name}.onnx")] if folder else [])):
        if path.is_file():
            return path
    if not (published := PUBLISHED.get(str(name))):
        raise SpkrecError(
            f"there is no model {name}. Give the path of a file, the name of an .onnx file in ${FOLDER_VARIABLE}, "
            f"or one of {', '.join(known for known, model in PUBLISHED.items() if model.family)}."
        )
    may_download = not is_job and not any(map(os.environ.get, CLUSTER_VARIABLES))
    return _from_hub(str(name), published, may_download)


def read_model(path: Path) -> bytes:
    """A whole ONNX model. Weights that lie in files beside it are taken into it."""
    content = path.read_bytes()
    if not graphs.has_external_weights(content):
        return content
    import onnx

    model = graphs.parse(content)
    try:
        onnx.load_external_data_for_model(model, str(path.parent))  # it refuses a file outside that folder
        return model.SerializeToString()
    except (onnx.checker.ValidationError, OSError, ValueError) as error:
        raise SpkrecError(
            f"its weights are in another file, which cannot be read ({str(error)[:300]}). Put that file beside it."
        ) from None


def _from_hub(name: str, published: Published, may_download: bool) -> Path:
    """The copy in Hugging Face's cache. One that is missing or damaged is downloaded."""
    state = "is not on this machine"
    with suppress(OSError):
        path = _hub_file(published, local_files_only=True)
        if _has_hash(path, published.sha256):
            return path
        state = f"is damaged in {path.resolve()}"
    obstacle = "a job on a cluster never downloads"
    if may_download:
        log.info("downloading %s from %s on Hugging Face", name, published.repository)
        try:
            path = _hub_file(published, force_download=True)
        except Exception as error:  # the errors of its HTTP library differ between its versions
            obstacle = f"it cannot be downloaded ({type(error).__name__})"
        else:
            if _has_hash(path, published.sha256):
                return path
            obstacle = "what was downloaded is not the published file: its SHA-256 differs"
    raise SpkrecError(
        f"the model {name} {state}, and {obstacle}. Download "
        f"https://huggingface.co/{published.repository}/resolve/{published.revision}/{published.file} "
        f"and save it as {name}.onnx in a folder. Then set the environment variable {FOLDER_VARIABLE} to that folder."
    )


def _hub_file(published: Published, local_files_only: bool = False, force_download: bool = False) -> Path:
    """The hub learns which file is wanted, and nothing else: no usage reports, and not the user's token."""
    import huggingface_hub
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True
    path = huggingface_hub.hf_hub_download(
        published.repository,
        published.file,
        revision=published.revision,
        token=False,
        local_files_only=local_files_only,
        force_download=force_download,
    )
    return Path(path)


def _has_hash(path: Path, sha256: str) -> bool:
    return hashlib.sha256(path.read_bytes()).hexdigest() == sha256
