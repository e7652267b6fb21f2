"""Back ends from and for Kaldi."""

import shlex
from pathlib import Path

from spkrec.backend.kaldi_form import KaldiPlda, from_kaldi, to_kaldi
from spkrec.errors import errors_about
from spkrec.io.kaldi import read_array, read_plda, write_array, write_plda
from spkrec.store.files import together
from spkrec.store.models import Model

EXPORTED = ("mean.vec", "transform.mat", "plda")


def import_kaldi(
    plda: Path,
    mean: Path | None = None,
    transform: Path | None = None,
    length_norm: bool = True,
    normalize_length: bool = True,
    length_norm_first: bool = False,
) -> Model:
    parameters = KaldiPlda(*read_plda(plda))
    center, lda = (read_array(path) if path else None for path in (mean, transform))
    with errors_about(", ".join(str(path) for path in (plda, mean, transform) if path)):
        scoring = "kaldi" if normalize_length else "llr"
        backend = from_kaldi(parameters, center, lda, length_norm, scoring, length_norm_first)  # type: ignore[arg-type]
    may_be_affine = not mean and len(backend.chain.center) > backend.chain.dim
    return Model(backend, {"model": "kaldi", "may_be_affine": may_be_affine})


def export_kaldi(model: Model, folder: Path, force: bool = False) -> str:
    """Write Kaldi's three files. Return the commands with which Kaldi gets our scores from them."""
    backend, chain = model.backend, model.backend.chain
    paths = [folder / name for name in EXPORTED]
    with together():
        write_array(paths[0], chain.center, force=force)
        write_array(paths[1], chain.projection, force=force)
        write_plda(paths[2], **vars(to_kaldi(backend)), force=force)

    mean, transform, plda = (shlex.quote(str(path)) for path in paths)
    cosine = backend.scoring == "cosine"
    steps = ["ivector-normalize-length ark:- ark:-"] * chain.length_norm_first
    steps += [f"ivector-subtract-global-mean {mean} ark:- ark:-", f"transform-vec {transform} ark:- ark:-"]
    if chain.length_norm or cosine:
        steps.append(f"ivector-normalize-length --scaleup={str(not cosine).lower()} ark:- ark:-")
    normalise = f"--normalize-length={str(backend.scoring == 'kaldi').lower()}"
    scorer = "ivector-compute-dot-products" if cosine else f"ivector-plda-scoring {normalise} {plda}"
    sides, trials = "ark:<(prepare <enroll.ark) ark:<(prepare <test.ark)", "<(cut -d' ' -f1,2 trials)"
    lines = [
        "# In bash, with your own enroll.ark, test.ark and trials:",
        "prepare() {\n  " + " |\n  ".join(steps) + "\n}",
    ]
    lines.append(f"{scorer} \\\n  {' '.join([trials, sides] if cosine else [sides, trials])} scores.kaldi")
    if not cosine:
        order = "before" if backend.scoring == "kaldi" else "after"
        lines.append(f"# For several utterances of a speaker, run ivector-mean {order} prepare, and pass --num-utts.")
    return "\n".join(lines)
