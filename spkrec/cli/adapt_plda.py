from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command
from spkrec.errors import SpkrecError, concerning

SUPERVISED = ("interpolate", "weighted-likelihood", "map", "variational")
# The options that each method takes, beyond those of all.
OWN_OPTIONS = dict.fromkeys((*SUPERVISED, "cluster"), ("alpha", "alpha_within")) | {
    "weighted-likelihood": ("alpha", "out_of_domain"),
    "recenter": (),
    "kaldi": ("within_covar_scale", "between_covar_scale"),
    "coral-plus": ("alpha", "alpha_within"),
}


@click.command(
    "adapt-plda",
    cls=Command,
    writes="backend",
    reusable=True,
    example="spkrec adapt-plda --utt2spk new/utt2spk plda.h5 new.ark adapted.h5",
)
@click.option(
    "--utt2spk", type=options.INPUT, help="Speaker labels. Vectors that it does not list count as unlabelled."
)
@click.option(
    "--method",
    type=click.Choice(list(OWN_OPTIONS)),
    metavar="METHOD",
    show_default="interpolate with labels, recenter without",
    help="With labels: interpolate, weighted-likelihood, map or variational. "
    "Without: recenter, kaldi, coral-plus or cluster.",
)
@click.option(
    "--alpha",
    type=options.AUTO,
    default="auto",
    help="The in-domain weight. auto chooses on held-out speakers; for coral-plus it is 0.8.",
)
@click.option(
    "--alpha-within",
    type=options.SHARE,
    show_default="--alpha",
    help="A separate weight for the within-class covariance.",
)
@click.option(
    "--shrink",
    type=options.AUTO,
    default="auto",
    help="Shrink both covariances this far; 0 is the plain model. auto chooses or, without labels, keeps the model's.",
)
@options.out_of_domain
@click.option(
    "--within-covar-scale",
    type=options.SHARE,
    show_default="0.75",
    help="For --method kaldi, as in Kaldi's SRE16 recipe.",
)
@click.option("--between-covar-scale", type=options.SHARE, show_default="0.25", help="For --method kaldi.")
@options.num_iters(10)
@options.seed
@options.num_threads
@options.config
@click.argument("model_path", metavar="MODEL", type=options.INPUT)
@click.argument("vectors", type=options.VECTORS)
@click.argument("adapted", type=options.OUTPUT)
def command(
    model_path: Path,
    vectors: Path,
    adapted: Path,
    utt2spk: Path | None,
    method: str | None,
    shrink: float | None,
    num_iters: int,
    seed: int,
    **own: Any,
) -> None:
    """Adapt a back end to the domain of VECTORS, with or without labels.

    Every method keeps the model's whitening, and centres on the new domain as far as its mean can be trusted.
    """
    import numpy as np

    from spkrec.backend import adaptation, tuning, unsupervised
    from spkrec.backend.recentering import recenter
    from spkrec.backend.speakers import UNLABELLED, Labelled
    from spkrec.cli.choices import announce
    from spkrec.io.archive import common_lineage
    from spkrec.io.models import load_backend, save_backend
    from spkrec.io.vectors import labelled, read_vectors

    method = method or ("interpolate" if utt2spk else "recenter")
    own = _own_options(method, own, utt2spk)
    stored = load_backend(model_path)
    with concerning(model_path):
        adaptation.require_suitable(stored.model, method, "out_of_domain" in own)
    new = read_vectors(vectors, like=stored)
    data = labelled(new, utt2spk)[0] if utt2spk else Labelled(new.values, np.full(len(new.ids), UNLABELLED))
    if old := own.pop("out_of_domain", None):
        old = adaptation.out_of_domain_stats(stored.model, labelled(read_vectors(old[0], like=stored), old[1])[0])

    history = {"method": method, "adapted_from": stored.archive.fingerprint, "seed": seed, **own}
    history["vector_scale"] = stored.archive.stamp.settings.get("vector_scale")
    with concerning(f"{vectors} with {utt2spk}" if utt2spk else vectors):
        model = recenter(stored.model, data)
        if method == "cluster":
            data, method = unsupervised.cluster(model, new.values, seed), "interpolate"
        if method in SUPERVISED:
            model, choice = tuning.adapt(
                model, data, method, shrink=shrink, out_of_domain=old, num_iters=num_iters, seed=seed, **own
            )
            history |= announce(choice, "start" if own or shrink is not None else "not adapted")
        elif method == "kaldi":
            model = unsupervised.kaldi(model, new.values, **own)
        elif method == "coral-plus":
            model = unsupervised.coral_plus(model, new.values, **own)
    if shrink is not None:
        model = replace(model, across_shrink=shrink, within_shrink=shrink)
    save_backend(adapted, model, history, common_lineage(stored, new))


def _own_options(method: str, values: dict[str, Any], utt2spk: Path | None) -> dict[str, Any]:
    """Those that were given. One that the method would ignore is refused."""
    if method in SUPERVISED and not utt2spk:
        raise SpkrecError(f"--method {method} needs labels. Add --utt2spk, or use --method recenter or cluster.")
    given = {name: value for name, value in values.items() if value is not None}
    if method != "weighted-likelihood":  # harmless elsewhere, so one line can loop over the methods
        given.pop("out_of_domain", None)
    for name in given.keys() - set(OWN_OPTIONS[method]):
        raise SpkrecError(f"--method {method} does not take --{name.replace('_', '-')}. Drop it, or change the method.")
    return given
