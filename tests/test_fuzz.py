"""Any bytes give a result or our own error, in bounded memory."""

import random
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from spkrec.errors import SpkrecError
from spkrec.io import kaldi
from spkrec.io.data_dir import read_data
from spkrec.io.lists import read_ids, read_labels, read_spk2utt
from spkrec.io.trials import as_key, read_scores, read_trials
from spkrec.io.vectors import read_vectors

SPLICES = [
    *(b"\0B", b"FV ", b"DM ", b"\x04\xff\xff\xff\x7f", b"\xff\xff\xff\xff", b"[", b"]", b"<Plda> ", b":99999999999"),
    *(b"\n", b"\r", b" ", b",", b";", b"\t", b'"', b"#", b"|", b"nan", b"1e999", b"-1", b"\xef\xbb\xbf", b"\xc2\xa0"),
    *(b"side ", b"label ", b"score,", b"test ", b"speaker\t", b"enroll,test\n", b"end;start;"),
]
READERS = {
    "v.ark": read_vectors,
    "v.txt": read_vectors,
    "v.scp": read_vectors,
    "v.npz": read_vectors,
    "v.csv": read_vectors,
    "m.csv": read_data,
    "m.json": read_data,
    "plda": kaldi.read_plda,
    "plda.txt": kaldi.read_plda,
    "mat": kaldi.read_array,
    "trials": lambda path: as_key(read_trials(path)),
    "trials.csv": read_trials,
    "scores": read_scores,
    "scores.tsv": read_scores,
    "utt2spk": read_labels,
    "ids": read_ids,
    "spk2utt": read_spk2utt,
    "wav.scp": read_data,
    "segments": lambda path: read_data(path.parent),
}
TEXTS = {
    "v.csv": "id,d0,d1\na,1,2\nb,3,4\n",
    "m.csv": "ID,duration,wav,start,stop,spk_id\na,3,r.wav,0,8000,s\nb,3,r.wav,8000,9000,t\n",
    "m.json": '{"audio_filepath": "a.wav", "offset": 1, "duration": 2, "label": "s"}\n',
    "plda.txt": "<Plda>  [ 0 1 ]\n [\n  1 0\n  0 1 ]\n [ 2 1 ]\n</Plda> ",
    "trials": "a x target\nb x nontarget\nb y target\n",
    "trials.csv": "modelid,segmentid,side,targettype\na,x,a,target\nb,x,b,nontarget\n",
    "scores": "a x 1.5\nb x -2\nb y 3e-2\n",
    "scores.tsv": "enroll\ttest\tside\tscore\na\tx\ta\t1,5\nb\tx\ta\t-2\n",
    "utt2spk": "utterance,speaker\na,s\nb,s\n",
    "ids": "speaker;utterance\ns;a\ns;b\n",
    "spk2utt": "speaker utterances\ns a b\nt c\n",
    "wav.scp": "r a b.wav\ns cat c.wav |\n",
    "segments": "utterance,recording,start,end,channel\na,r,0,1.5,1\nb,s,2,-1,\n",
}


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 4)):
        start = chance.randint(0, len(data))
        stop = start + chance.choice([0, 0, 1, 1, 4, 12, 10**6])
        data[start:stop] = chance.choice(
            [b"", chance.randbytes(1), chance.choice(SPLICES), chance.choice(SPLICES), data[:start]]
        )
    return bytes(data)


@pytest.mark.parametrize("name", READERS)
def test_fuzz(name):
    vectors = np.arange(6, dtype=np.float32).reshape(2, 3)
    kaldi.write_ark(Path("v.ark"), ["a", "b"], vectors, scp=Path("v.scp"))
    kaldi.write_ark(Path("v.txt"), ["a", "b"], vectors, text=True)
    kaldi.write_plda(Path("plda"), np.zeros(2), np.eye(2), np.ones(2))
    kaldi.write_array(Path("mat"), vectors)
    np.savez("v.npz", ids=["a", "b"], vectors=vectors)
    for file, text in TEXTS.items():
        Path(file).write_text(text)
    path, chance, refusals = Path(name), random.Random(name), 0
    clean = path.read_bytes()
    READERS[name](path)
    tracemalloc.start()
    try:
        for _ in range(500):
            path.write_bytes(data := mutated(clean, chance))
            try:
                READERS[name](path)
            except SpkrecError:
                refusals += 1
            except Exception as error:
                raise AssertionError(data) from error
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
    assert refusals > 30
