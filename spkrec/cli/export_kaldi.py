import shlex
from pathlib import Path

import click

from spkrec.cli import options
from spkrec.cli.command import Command, require_distinct


@click.command("export-kaldi", cls=Command, example="spkrec export-kaldi adapted.h5 exported")
@click.argument("model_path", metavar="MODEL", type=options.INPUT)
@click.argument("folder", metavar="DIR", type=options.OUTPUT)
def command(model_path: Path, folder: Path) -> None:
    """Write mean.vec, transform.mat and plda, and print how Kaldi gets our scores from them."""
    from spkrec.backend.kaldi_form import to_kaldi
    from spkrec.io.kaldi import write_array, write_plda
    from spkrec.io.models import load_backend

    model = load_backend(model_path).model
    paths = mean, transform, plda = [folder / name for name in ("mean.vec", "transform.mat", "plda")]
    for path in paths:
        require_distinct(path)
    write_array(mean, model.chain.center)
    write_array(transform, model.chain.projection)
    write_plda(plda, **vars(to_kaldi(model)))

    mean_file, transform_file, plda_file = (shlex.quote(str(path)) for path in paths)
    cosine = model.scoring == "cosine"
    steps = [f"ivector-subtract-global-mean {mean_file} ark:- ark:-", f"transform-vec {transform_file} ark:- ark:-"]
    if model.chain.length_norm or cosine:
        steps.append(f"ivector-normalize-length --scaleup={str(not cosine).lower()} ark:- ark:-")
    normalise = f"--normalize-length={str(model.scoring == 'kaldi').lower()}"
    scorer = "ivector-compute-dot-products" if cosine else f"ivector-plda-scoring {normalise} {plda_file}"
    sides, trials = "ark:<(prepare <enroll.ark) ark:<(prepare <test.ark)", "<(cut -d' ' -f1,2 trials)"
    click.echo("# In bash, with your own enroll.ark, test.ark and trials:")
    click.echo("prepare() {\n  " + " |\n  ".join(steps) + "\n}")
    click.echo(f"{scorer} \\\n  {' '.join([trials, sides] if cosine else [sides, trials])} scores.kaldi")
    if not cosine:
        order = "before" if model.scoring == "kaldi" else "after"
        click.echo(
            f"# For several cuts to a speaker, run ivector-mean {order} prepare, and pass its counts as --num-utts."
        )
