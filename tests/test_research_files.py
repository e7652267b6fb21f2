"""The i-vector literature's files: MATLAB, BOSARIS and NIST's, and the formats that we only name."""

import gzip
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import savemat
from support import metrics, ok, refused, score_column

import spkrec

IDS = [f"utt{k}" for k in range(8, 14)]  # of two lengths, so that a matrix of characters pads them
VECTORS = np.random.default_rng(0).normal(size=(6, 4)).round(3)
MASK = np.array([[1, -1, -1], [-1, 0, 1]])
SCORES = np.array([[2.0, 0.5, -1], [1.5, 9, 1]])


def save_as_version_7_3(path, matrix, ids):
    with h5py.File(path, "w", userblock_size=512) as file:

        def put(name, array, kind):
            file.create_dataset(name, data=array.T).attrs["MATLAB_class"] = np.bytes_(kind)
            return file[name].ref

        cells = [put(f"#refs#/{name}", np.array([list(map(ord, name))], "u2"), "char") for name in ids]
        put("ids", np.array([cells], h5py.ref_dtype), "cell")
        put("w", matrix, "double")
    with Path(path).open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


@pytest.mark.parametrize("matrix", [VECTORS, VECTORS.T], ids=["rows", "columns"])
@pytest.mark.parametrize("form", ["cells", "characters", "structure", "7.3"])
def test_matlab_vectors(form, matrix):
    contents = {"w": matrix, "names": np.array(IDS, str if form == "characters" else object)}
    contents |= {"speakers": [1, 1, 1, 2, 2, 2], "mean": VECTORS.mean(axis=0)}
    if form == "7.3":
        save_as_version_7_3("v.mat", matrix, IDS)
    else:
        savemat("v.mat", {"dev": contents} if form == "structure" else contents, do_compression=True)
    vectors = spkrec.load_vectors("v.mat")
    assert vectors.ids == IDS
    np.testing.assert_allclose(vectors.values, VECTORS, atol=1e-6)


def test_matlab_vectors_with_only_speakers_are_numbered():
    savemat(
        "v.mat", {"w": VECTORS.T, "speakers": [1, 1, 1, 2, 2, 2], "durations": np.arange(30, 36), "mu": np.zeros(4)}
    )
    vectors = spkrec.load_vectors("v.mat")
    assert (vectors.ids, vectors.dim, vectors.durations[-1]) == (list("123456"), 4, 35)


@pytest.mark.parametrize(
    "contents, cause",
    [
        ({"w": VECTORS}, "rows or its columns"),
        ({"w": VECTORS[:4], "ids": IDS[:4]}, "rows or its columns"),
        ({"dev": VECTORS, "test": VECTORS, "ids": IDS}, "not one matrix"),
        ({"w": VECTORS, "files": IDS, "names": IDS[::-1]}, "could be the ids"),
        ({"w": VECTORS, "feature_names": list("abcd")}, "rows or its columns"),
        ({"w": VECTORS, "order": [3, 1, 2, 4]}, "rows or its columns"),
        ({"w": VECTORS, "speakers": list("abcd"), "labels": [1, 1, 2, 2, 3, 4]}, "rows or its columns"),
    ],
)
def test_an_ambiguous_matlab_file_is_refused(contents, cause):
    savemat("v.mat", contents)
    refused("info v.mat", naming=["v.mat", cause])


@pytest.mark.parametrize("size", [20, 140, 300])
def test_a_cut_matlab_file_is_refused(size):
    savemat("v.mat", {"w": VECTORS, "ids": IDS})
    Path("v.mat").write_bytes(Path("v.mat").read_bytes()[:size])
    refused("info v.mat", naming=["v.mat"])


@pytest.mark.parametrize("maker", ["sidekit", "bosaris", "matlab"])
def test_matrices_of_trials_and_scores(maker):
    models, segments = np.array(["m0", "m1"], "S"), np.array(["t0", "t1", "t2"], "S")
    key, scores = ("key.mat", "scores.mat") if maker == "matlab" else ("key.h5", "scores.h5")
    if maker == "matlab":
        ids = {"modelset": models.astype(str).astype(object), "segset": segments.astype(str).astype(object)}
        savemat(key, {"key": ids | {"tar": MASK > 0, "non": MASK < 0}})
        savemat(scores, {"scores": ids | {"scoremat": SCORES, "scoremask": np.ones((2, 3), bool)}})
    else:
        names = ("modelset", "segset") if maker == "sidekit" else ("ID/row_ids", "ID/column_ids")
        for path, arrays in {key: {"trial_mask": MASK}, scores: {"scores": SCORES, "score_mask": abs(MASK)}}.items():
            with h5py.File(path, "w") as file:
                file.update(dict(zip(names, (models, segments), strict=True)) | arrays)
    (found,) = metrics(key, scores)
    expected = spkrec.evaluate(MASK[MASK != 0] > 0, SCORES[MASK != 0]).systems[0]
    assert found | {"name": ""} == expected | {"name": ""}
    np.savez("v.npz", ids=["m0", "m1", "t0", "t1", "t2"], vectors=VECTORS[:5])
    assert "scored 5 trials" in ok("--reuse score cosine v.npz v.npz", key, "ours").stderr
    Path("bare").write_text("0.5\n" * 5)
    refused("evaluate", key, "bare", naming=["no order"])
    refused("evaluate", scores, key, naming=["order of the arguments"])


def test_a_matrix_from_another_file_is_refused():
    Path("private").write_bytes(bytes(6))
    with h5py.File("key.h5", "w") as file:
        file.create_dataset("trial_mask", (2, 3), "i1", external=[("private", 0, 6)])
    refused("evaluate key.h5 key.h5", naming=["refers to another file"])


def test_the_lists_of_the_i_vector_challenge():
    rows = [
        f"{name},{k + 1}.5,{' '.join(map(str, row))}\n" for k, (name, row) in enumerate(zip(IDS, VECTORS, strict=True))
    ]
    Path("v.csv").write_text("ivectorid,duration_secs,values[4]\n" + "".join(rows))
    Path("models.csv").write_text(f"target_speaker_modelid,model_ivectorids[5]\nanna,{' '.join(IDS[:5])}\n")
    Path("trials").write_text(f"anna {IDS[5]}\n")
    assert spkrec.load_vectors("v.csv").durations.tolist() == [1.5, 2.5, 3.5, 4.5, 5.5, 6.5]
    ok("score --enroll-map models.csv cosine v.csv v.csv trials scores")
    unit = VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)
    mean = unit[:5].mean(axis=0)
    assert score_column("scores") == pytest.approx(mean @ unit[5] / np.linalg.norm(mean), abs=1e-6)


@pytest.mark.parametrize("line", ["anna {},{},{}", "anna {}, {}, {}", "anna\t{},{},{}", "anna,{},{},{}"])
def test_commas_may_part_the_utterances_of_an_enrolment(line):
    np.savez("v.npz", ids=IDS, vectors=VECTORS)
    Path("trials").write_text(f"anna {IDS[5]}\n")
    Path("commas").write_text(line.format(*IDS))
    Path("spaces").write_text("anna {} {} {}".format(*IDS))
    for name in ("commas", "spaces"):
        ok(f"score --enroll-map {name} cosine v.npz v.npz trials {name}.scores")
    assert Path("commas.scores").read_text() == Path("spaces.scores").read_text()


def test_scores_alone_follow_the_lines_of_the_key():
    Path("key").write_text("a x target\na y spoof\nb x nontarget\nb y target\nc x nontarget\n")
    Path("answer").write_text("3.5\n9\n1\n2\n-1\n")
    assert metrics("key answer")[0]["eer"] == 0
    Path("answer").write_text("3.5\n1\n2\n-1\n")
    refused("evaluate --skip-missing key answer", naming=["answer has no ids", "5 trials", "It has 4"])


def test_nists_year_chooses_the_layout_and_the_priors(vector_files):
    for _ in range(2):  # it may replace its own scores
        ok("score --nist-year 2021 plda.h5 eval.npz eval.npz trials new.tsv")
    ok("score --nist-year 2019 plda.h5 eval.npz eval.npz trials old.tsv")
    header, first = Path("new.tsv").read_text().splitlines()[:2]
    assert header == "modelid\tsegmentid\tLLR" and first.split("\t") == Path("scores").read_text().split()[:3]
    assert Path("old.tsv").read_text().startswith("modelid\tsegmentid\tside\tLLR")
    (found,), (plain,) = metrics("--nist-year 2021 trials new.tsv"), metrics("--prior 0.01 --prior 0.05 trials scores")
    assert found["primary_cost"]["minimum"] == pytest.approx(np.mean(list(plain["min_dcf"].values())))
    assert "primary cost of SRE21" in ok("evaluate --nist-year 2021 trials new.tsv").stdout
    assert "primary cost of SRE16" in ok("evaluate --primary-cost trials new.tsv").stdout


@pytest.mark.parametrize(
    "name, content, words",
    [
        ("a.parquet", b"PAR1\0\x15", ["Parquet", "read_parquet"]),
        ("cuts.jsonl.gz", gzip.compress(b"{}"), ["Lhotse", "lhotse kaldi export"]),
        ("cuts.jsonl", b'{"id": "a", "supervisions": []}', ["Lhotse", "lhotse cut decompose"]),
    ],
    ids=["parquet", "packed", "plain"],
)
@pytest.mark.parametrize("command", ["info {}", "extract-mfcc {} out.h5", "make-trials {} trials"])
def test_a_format_that_we_do_not_read_is_named(command, name, content, words):
    Path(name).write_bytes(content)
    refused(command.format(name), naming=words)


@pytest.mark.parametrize(
    "header, row", [("vector,id,note", "{1},{0},fine"), ("id,embedding", '{0},"[{2}]"'), ("", "{},{}")]
)
def test_one_cell_may_hold_a_whole_vector(header, row):
    cells = [(IDS[k], *(mark.join(map(str, vector)) for mark in (" ", ", "))) for k, vector in enumerate(VECTORS)]
    Path("v.csv").write_text("\n".join([header, *(row.format(*own) for own in cells)]))
    vectors = spkrec.load_vectors("v.csv")
    assert vectors.ids == IDS
    np.testing.assert_allclose(vectors.values, VECTORS, atol=1e-6)


def test_only_the_years_whose_priors_are_known_have_a_primary_cost(vector_files):
    for year in (2017, 2024):
        refused("evaluate trials scores --nist-year", year, naming=["2016, 2018, 2019, 2020, 2021", "--prior"])
    assert list(metrics("--nist-year 2020 trials scores")[0]["min_dcf"]) == ["0.05"]
