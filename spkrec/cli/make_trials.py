import logging
from pathlib import Path

import click

from spkrec.cli import options
from spkrec.cli.command import Command
from spkrec.errors import concerning
from spkrec.resources import require_memory

log = logging.getLogger(__name__)


@click.command("make-trials", cls=Command, example="spkrec make-trials data/test trials")
@click.option("--num-trials", type=click.IntRange(2), default=100_000, help="At most this many, half of them targets.")
@options.seed
@options.config
@click.argument("labels", metavar="DATA|UTT2SPK", type=options.INPUT)
@click.argument("trials", type=options.OUTPUT)
def command(labels: Path, trials: Path, num_trials: int, seed: int) -> None:
    """Draw a balanced trial list among one set of utterances.

    Trials are spread evenly over the speakers. Give the set's vectors to 'score' as both ENROLL and TEST.
    """
    import numpy as np

    from spkrec.evaluation.trial_design import balanced_trials
    from spkrec.io.lists import read_utt2spk
    from spkrec.io.trials import write_trials

    utt2spk = read_utt2spk(labels)
    ids = sorted(utt2spk)
    speakers = [utt2spk[name] for name in ids]
    require_memory(200 * min(num_trials, len(ids) ** 2 // 2), f"{num_trials:,} trials", "Lower --num-trials.")
    with concerning(labels):
        pairs = balanced_trials(np.array(speakers), num_trials, seed).tolist()
    write_trials(trials, ((ids[a], ids[b]) for a, b in pairs), utt2spk)
    log.info("wrote %d target and as many non-target trials", len(pairs) // 2)
