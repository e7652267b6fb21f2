"""Finding a pretrained model: by path, in the user's folder of models, or on Hugging Face."""

import hashlib
import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from spkrec.errors import SpkrecError

log = logging.getLogger(__name__)

FOLDER_VARIABLE = "SPKREC_MODELS"
CLUSTER_VARIABLES = ("SLURM_JOB_ID", "SGE_TASK_ID", "PBS_JOBID", "LSB_JOBID")
SPEECH_DETECTOR = "silero-vad"


class Published(NamedTuple):
    """Where a model is on Hugging Face. The revision, the hash or both are pinned, so its content cannot change."""

    repository: str
    file: str
    revision: str = "main"
    sha256: str = ""
    family: str | None = None


PUBLISHED = {
    "campplus": Published(
        "csukuangfj/speaker-embedding-models",
        "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
        revision="0743f301363dec56491a490f6d6cbc9d67f9a3bf",
        family="3d-speaker",
    ),
    "resnet34": Published(
        "Wespeaker/wespeaker-voxceleb-resnet34-LM",
        "voxceleb_resnet34_LM.onnx",
        sha256="7bb2f06e9df17cdf1ef14ee8a15ab08ed28e8d0ef5054ee135741560df2ec068",
        family="wespeaker",
    ),
    SPEECH_DETECTOR: Published(
        "onnx-community/silero-vad",
        "onnx/model.onnx",
        revision="e71cae966052b992a7eca6b17738916ce0eca4ec",
        sha256="a4a068cd6cf1ea8355b84327595838ca748ec29a25bc91fc82e6c299ccdc5808",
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
            f"or one of {', '.join(known for known in PUBLISHED if known != SPEECH_DETECTOR)}."
        )
    path = _from_hub(str(name), published, not is_job and not any(map(os.environ.get, CLUSTER_VARIABLES)))
    if published.sha256 and hashlib.sha256(path.read_bytes()).hexdigest() != published.sha256:
        raise SpkrecError(f"{path} is not the published {name}: its SHA-256 differs. Delete it, and try again.")
    return path


def _from_hub(name: str, published: Published, may_download: bool) -> Path:
    from huggingface_hub import hf_hub_download

    repository, file, revision = published[:3]
    with suppress(OSError):
        return Path(hf_hub_download(repository, file, revision=revision, local_files_only=True))
    reason = "a job on a cluster never downloads"
    if may_download:
        log.info("downloading %s from %s on Hugging Face", name, repository)
        try:
            return Path(hf_hub_download(repository, file, revision=revision))
        except Exception as error:  # the errors of its HTTP library differ between its versions
            reason = f"it cannot be downloaded ({type(error).__name__})"
    raise SpkrecError(
        f"the model {name} is not on this machine, and {reason}. Download "
        f"https://huggingface.co/{repository}/resolve/{revision}/{file} and save it as {name}.onnx in a folder. "
        f"Then set the environment variable {FOLDER_VARIABLE} to that folder."
    )
