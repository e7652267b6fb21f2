"""The lists, manifests and vector files of other toolkits."""

import gzip
import json
import pickle
import random
import zipfile
from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import metrics, needs_kaldi, ok, refused, score_column, shell, stored, voice

from spkrec.errors import SpkrecError
from spkrec.io import kaldi, layouts
from spkrec.io.data_dir import read_data
from spkrec.io.lists import read_labels
from spkrec.io.tables import Table
from spkrec.io.vectors import read_vectors

# One of four targets is missed, and three of twelve non-targets are accepted.
SCORES = iter([0.9, 0.61, 0.2, 0.21, 0.62, 0.8, 0.22, 0.23, 0.24, 0.63, 0.7, 0.25, 0.26, 0.27, 0.28, 0.1])
ROWS = [
    {
        "a": f"m{i}",
        "b": f"p{j}",
        "n": int(i == j),
        "word": ("Nontarget", "Target")[i == j],
        "s": next(SCORES),
        "sex": "fm"[i // 2],
    }
    for i, j in np.ndindex(4, 4)
]


def write(name, line, header=""):
    Path(name).write_text(header + "".join(line.format(**row) + "\n" for row in ROWS))


def outcome(*words):
    (found,) = metrics(*words)
    return found["targets"], found["nontargets"], found["eer"]


@pytest.mark.parametrize(
    ("line", "header", "arguments"),
    [
        ("{a} {b} {s}", "", "key scores"),
        ("{a} {b} {s} {word}", "", "scores"),
        ("{a} {b} {s} {word} 22.5 21.1 0.2 0.3", "", "key scores"),
        ("{a} {b} {n} {s}", "", "key scores"),
        ("{a} {b} {n} {s}", "", "scores scores"),
        ("{s} {word}", "", "scores"),
        ("{n},{s}", "label,score\n", "scores"),
        ("F {a} - {b} {s}", "", "--columns -,enroll,-,test,score key scores"),
        ("{a},{b},{s},{n}", "ref,com,sc,lab\n", "--columns enroll,test,score,label scores"),
        ("{a},{b},{s},{n}", "ref,com,sc,lab\n", "--columns enroll=ref,test=com,score=sc key scores"),
        ("{a} {b} -{s}", "", "--negate key scores"),
    ],
)
def test_score_layouts(line, header, arguments):
    write("key", "{a} {b} {word}")
    write("scores", line, header)
    assert outcome(arguments) == (4, 12, 0.25)


@pytest.mark.parametrize(
    ("line", "header"),
    [
        ("F {a} - {b} {s}", ""),
        ("{a},{b},{s},{n}", "ref,com,sc,lab\n"),
        ("{a} {b} {n} {s}", "enroll test score ...\n"),
        ("{a} {b} {s} {s}", ""),
        ("{n}7 {n}8 {n}9", ""),
    ],
)
def test_a_layout_that_would_be_a_guess_is_refused(line, header):
    write("key", "{a} {b} {word}")
    write("scores", line, header)
    refused("evaluate key scores", naming=["scores, line", "--columns"])


def test_two_labelled_score_files_are_two_systems():
    write("first", "{a} {b} {s} {word}")
    write("second", "{a} {b} -{s} {word}")
    assert [(system["name"], system["eer"]) for system in metrics("first second")] == [
        ("first", 0.25),
        ("second", 0.75),
    ]
    assert "--negate" in ok("evaluate second").stderr


def test_a_third_class_is_set_aside_and_counted():
    write("key", "{a} {b} bonafide {word}", "m0 x A07 spoof\nm1 x A08 spoof\n")
    write("scores", "{a} {b} {s}", "m0 x 5.5\n")
    assert outcome("key scores") == (4, 12, 0.25)
    assert "set aside 2 trials" in ok("evaluate key scores").stderr


def test_the_sides_of_a_call_are_two_tests():
    Path("scores").write_text("modelid\tsegmentid\tside\tLLR\n1\ts\ta\t3\n2\ts\ta\t-2\n2\ts\tb\t4\n3\ts\tb\t9\n")
    Path("key").write_text("1,s,a,target,Y\n2,s,a,nontarget,Y\n2,s,b,target,Y\n3,s,b,nontarget,N\n")
    assert outcome("key scores") == (2, 1, 0)
    Path("key").write_text("modelid\tsegmentid\tside\ttargettype\n2\ts\tb\ttarget\n3\ts\tb\tnontarget\n")
    assert outcome("key scores") == (1, 1, 1)


def test_conditions_come_from_a_named_column():
    write("key", "{a}\t{b}\t{word}\t{sex}", "modelid\tsegmentid\ttargettype\tgender\n")
    write("scores", "{a} {b} {s}")
    Path("meta").write_text(
        "Corpus ID\tOther ID\tGender\tSet\n" + "".join(f"m{k}\tx\t{'fm'[k // 2]}\tdev\n" for k in range(4))
    )
    refused("evaluate --conditions meta key scores", naming=["meta", "--condition-column"])
    for options in ("--conditions meta --condition-column Gender", "--condition-column gender"):
        conditions = metrics(options, "key scores")[0]["conditions"]
        assert {name: part["eer"] for name, part in conditions.items()} == {"f": 0, "m": 0.5}


def test_the_primary_cost_matches_its_definition():
    chance = np.random.default_rng(0)
    part, is_target = chance.choice(3, 900, p=[0.7, 0.2, 0.1]), chance.random(900) < 0.3
    scores = (chance.normal(0, 2.5, 900) + is_target * (9 - 2 * part)).round(1)
    rows = zip(range(900), is_target.astype(int), part, scores, strict=True)
    Path("all").write_text("enroll,test,label,source,score\n" + "".join("m,{},{},{},{}\n".format(*row) for row in rows))

    def cost(prior, threshold):
        errors = [(scores[part == k] >= threshold) != is_target[part == k] for k in range(3)]
        miss, false = (np.mean([e[is_target[part == k] == c].mean() for k, e in enumerate(errors)]) for c in (1, 0))
        return miss + (1 - prior) / prior * false

    assert metrics("--partition source all")[0]["primary_cost"] == pytest.approx(
        {
            "actual": np.mean([cost(prior, np.log((1 - prior) / prior)) for prior in (0.01, 0.005)]),
            "minimum": np.mean([min(cost(prior, t) for t in [*scores, 99]) for prior in (0.01, 0.005)]),
        }
    )


def test_nists_tables_in_and_out(vector_files):
    Path("enrol").write_text("modelid\tsegment\tside\nk\teval000-0000\ta\nk\teval000-0001\ta\n")
    Path("nist").write_text("modelid\tsegmentid\tside\nk\teval000-0002\tb\n")
    Path("spk2utt").write_text("k eval000-0000 eval000-0001\n")
    Path("plain").write_text("k eval000-0002\n")
    ok("score --nist --enroll-map enrol plda.h5 eval.npz eval.npz nist out.tsv")
    ok("score --enroll-map spk2utt plda.h5 eval.npz eval.npz plain out")
    expected = Path("out").read_text().split()[2]
    assert Path("out.tsv").read_text() == f"modelid\tsegmentid\tside\tLLR\nk\teval000-0002\tb\t{expected}\n"
    assert read_labels(Path("enrol")).speakers == {"eval000-0000": "k", "eval000-0001": "k"}


def test_names_with_spaces_stay_apart():
    Path("labels.csv").write_text(
        "utterance,speaker,notes\nu1,Anna Smith,\nu2,Anna Jones,\nu3,,loud\nu4,Anna\xa0Smith\n"
    )
    assert read_labels(Path("labels.csv")).speakers == {"u1": "Anna Smith", "u2": "Anna Jones", "u4": "Anna Smith"}


def test_the_fast_path_gives_the_rows_of_the_careful_one():
    chance, used = random.Random(0), 0
    odd = ["", " ", "a b", '"q"', "#", "\t", ",", ";", "\xa0", "\x1c", "\u2028", "é", "x\n", " y"]
    for _ in range(3000):
        separator, header = chance.choice(" \t,;"), chance.choice([[], [["enroll", "test", "label"]]])
        Path("list").write_text("".join(separator.join(row) + "\n" for row in [*header, ["a", "b", "target"]]))
        table = Table(Path("list"), layouts.TRIALS)
        width = chance.choice([3, 3, 3, 2, 4])
        cells = [[chance.choice(odd) if chance.random() < 0.08 else "x" for _ in range(width)] for _ in range(3)]
        text = "".join(separator.join(row) + "\n" for row in cells)
        if fast := table.fast_chunk(5, text):
            careful, used = table.careful_chunk(5, text), used + 1
            assert (list(fast.lines), fast.columns) == careful, repr(text)
    assert used > 500


@pytest.mark.parametrize("name", ["speechbrain.csv", "nemo.json"])
def test_manifests_give_times_and_labels(name):
    Path("corpus").mkdir()
    soundfile.write("corpus/r.wav", voice(seconds=4), 8000)
    rows = [f"u{k},4.0,r.wav,{8000 * k},{8000 * k + 8000},s{k % 2}\n" for k in range(4)]
    Path("corpus/speechbrain.csv").write_text("ID,duration,wav,start,stop,spk_id\n" + "".join(rows))
    rows = [json.dumps({"audio_filepath": "r.wav", "offset": k, "duration": 1, "label": f"s{k % 2}"}) for k in range(4)]
    Path("corpus/nemo.json").write_text("\n".join(rows))
    Path("wav.scp").write_text("r corpus/r.wav\n")
    Path("segments").write_text("".join(f"u{k} r {k} {k + 1}\n" for k in range(4)))
    ok("extract-mfcc wav.scp expected.h5")
    ok("combine-data", f"corpus/{name}", "data")
    for data in (f"corpus/{name}", "data"):
        ok("extract-mfcc", data, "found.h5")
        np.testing.assert_array_equal(stored("found.h5", "features"), stored("expected.h5", "features"))
        assert read_labels(Path(data)).speakers == dict(zip(stored("found.h5", "ids"), ["s0", "s1"] * 2, strict=True))


def test_common_voice():
    Path("en/clips").mkdir(parents=True)
    Path("en/clips/1.mp3").touch()
    Path("en/dev.tsv").write_text(
        'client_id\tpath\tsentence\tage\nc1\t1.mp3\t"Well, he said.\t\nc2\t2.mp3\tNo; no.\t20\n'
    )
    data = read_data(Path("en/dev.tsv"))
    assert data.recordings == ["en/clips/1.mp3", "en/clips/2.mp3"]
    assert data.labels.speakers == read_labels(Path("en/dev.tsv")).speakers == {"1.mp3": "c1", "2.mp3": "c2"}


IDS, VALUES = ["007", "s/b"], np.array([[1.5, -2, 3], [4, 5, 6.25]], np.float32)


def npy_each():
    for name, vector in zip(IDS, VALUES, strict=True):
        Path("emb", name).parent.mkdir(parents=True, exist_ok=True)
        np.save(f"emb/{name}.npy", vector[None])
    Path("emb.scp").write_text("".join(f"{name} emb/{name}.npy\n" for name in IDS))


def gzipped():
    kaldi.write_ark(Path("v.ark"), IDS, VALUES, scp=Path("index"))
    Path("v.ark.gz").write_bytes(gzip.compress(Path("v.ark").read_bytes()))


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("v.npz", lambda: np.savez("v.npz", **dict(zip(IDS, VALUES, strict=True)))),
        ("v.npz", lambda: np.savez("v.npz", utts=IDS, features=VALUES[:, None])),
        ("emb", npy_each),
        ("emb.scp", npy_each),
        ("v.ark.gz", gzipped),
        ("scp:index", gzipped),
        ("v.csv", lambda: Path("v.csv").write_text("\ufeffid,d0,d1,d2\r\n007,1.5,-2,3\r\ns/b,4,5,6.25\r\n")),
        ("v.csv", lambda: Path("v.csv").write_text(",0,1,2\n007,1.5,-2,3\ns/b,4,5,6.25\n")),
        ("v.csv", lambda: Path("v.csv").write_text("007;1,5;-2;3\ns/b;4;5;6,25\n")),
    ],
)
def test_vector_files(name, make):
    make()
    ok("copy", name, "ark,scp,t:out.1,out.2")
    for found in map(read_vectors, (name, "ark:out.1", "scp:out.2")):
        assert found.ids == IDS
        np.testing.assert_array_equal(found.values, VALUES)


@pytest.mark.parametrize("method", [2, 3, 5])
def test_compressed_archives_match_kaldi(method):
    needs_kaldi()
    kaldi.write_ark(Path("plain.ark"), ["m"], np.random.default_rng(0).normal(size=(1, 20, 7)).astype(np.float32))
    shell("copy-feats", "--compress", f"--compression-method={method}", "ark:plain.ark", "ark:small.ark")
    shell("copy-feats", "ark:small.ark", "ark:back.ark")
    assert b"BCM" in Path("small.ark").read_bytes()
    found, expected = (dict(kaldi.read_ark(Path(name)))["m"] for name in ("small.ark", "back.ark"))
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_files_that_could_run_code_are_named_and_not_loaded():
    Path("v.bin").write_bytes(pickle.dumps({"a": [1.0]}))
    refused("info v.bin", naming=["a pickle", "numpy.savez"])
    with zipfile.ZipFile("v.npz", "w") as archive:
        archive.writestr("v/data.pkl", b"")
    refused("info v.npz", naming=["PyTorch", "torch.load"])
    np.savetxt("one.txt", VALUES.ravel())
    with pytest.raises(SpkrecError, match="no ids"):
        read_vectors("one.txt")


def test_a_nan_vector_is_left_out_only_on_request(vector_files):
    arrays = dict(np.load("eval.npz"))
    arrays["vectors"][1, 3] = np.nan
    np.savez("bad.npz", **arrays)
    refused("copy bad.npz out.npz", naming=["eval000-0001", "--skip-nan"])
    ok("copy --skip-nan bad.npz out.npz")
    assert len(read_vectors("out.npz")) == 119
    ok("score --skip-missing plda.h5 bad.npz bad.npz trials out")
    np.testing.assert_allclose(score_column("out"), score_column("scores").reshape(60, 60)[:, 1:].ravel())


def test_the_plain_cosine_needs_no_model():
    np.savez("v.npz", ids=list("abc"), vectors=[[3.0, 4], [40, 30], [0, 1]])
    Path("trials").write_text("a b\nb c\n")
    ok("score cosine v.npz v.npz trials out")
    np.testing.assert_allclose(score_column("out"), [0.96, 0.6])


def manifest(name, text):
    for number in range(3):
        soundfile.write(f"{number}.wav", voice(number, seconds=2), 8000)
    Path(name).write_text(text)
    return read_data(Path(name))


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_line_break_in_a_quoted_cell_invents_no_utterance(separator, monkeypatch):
    monkeypatch.setattr("spkrec.io.text.BLOCK_CHARS", 40)  # so that a block would end inside the cell
    text = 'path,"the\ntext",speaker\n0.wav,hello,a\n1.wav,"say ""one""\n\n# two\nthree",a\n2.wav,5" disk,b\n'
    data = manifest("list.csv", text.replace(",", separator))
    assert data.labels.speakers == {"0.wav": "a", "1.wav": "a", "2.wav": "b"}


def test_common_voice_has_open_quotes_and_an_empty_segment():
    rows = ["client_id\tpath\tsentence\tsegment", 'a\t0.wav\t"Yes\t', "a\t1.wav\tmaybe\tBenchmark", 'b\t2.wav\tno"\t']
    assert manifest("validated.tsv", "\n".join(rows)).ids == ["0.wav", "1.wav", "2.wav"]


def test_nemo_cuts_at_the_duration_and_infer_is_nobody():
    entries = [(0, 0.5, "a"), (1, None, "infer"), (2, 1, "infer")]
    lines = [json.dumps({"audio_filepath": f"{k}.wav", "duration": span, "label": who}) for k, span, who in entries]
    data = manifest("manifest.json", "\n".join(lines))
    assert [utterance.end for utterance in data.utterances] == [0.5, None, 1]
    assert data.labels.speakers == {"0.wav": "a"}


def test_speechbrain_has_a_data_root_and_reads_to_the_end(monkeypatch):
    text = "ID,duration,wav,start,stop,spk_id\nu,2,$data_root/0.wav,0,0,a\nv,2,$data_root/1.wav,800,800,b\n"
    assert [(u.source, u.start, u.end) for u in manifest("train.csv", text).utterances] == [
        ("0.wav", 0, None),
        ("1.wav", 800, None),
    ]
    Path("corpus").mkdir()
    for name in ("0.wav", "1.wav"):
        Path(name).rename(f"corpus/{name}")
    refused("info train.csv", naming=["line 2", "environment variable data_root"])
    monkeypatch.setenv("data_root", "corpus")
    assert read_data(Path("train.csv")).recordings == ["corpus/0.wav", "corpus/1.wav"]
