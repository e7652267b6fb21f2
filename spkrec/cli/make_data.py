import logging
from pathlib import Path

import click

from spkrec.cli import options
from spkrec.cli.command import Command

log = logging.getLogger(__name__)


@click.command("make-data", cls=Command, example="spkrec make-data recordings/train data/train")
@click.argument("audio_dir", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("data", type=options.OUTPUT)
def command(audio_dir: Path, data: Path) -> None:
    """Make a Kaldi data directory from a folder with one subfolder for each speaker.

    An utterance's id is its path within AUDIO_DIR, with _ for spaces, commas, semicolons and quotes.
    """
    from spkrec.io.data_dir import find_recordings, write_data_dir

    wav_scp, utt2spk = find_recordings(audio_dir)
    write_data_dir(data, wav_scp, utt2spk)
    log.info("wrote %d utterances of %d speakers to %s", len(wav_scp), len(set(utt2spk.values())), data)
