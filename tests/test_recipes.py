import csv
import functools
import http.server
import os
import runpy
import shutil
import sys
import tarfile
import threading
import zipfile
from pathlib import Path

import click
import pytest
from support import ROOT, needs_kaldi, ok, own_method_example, shell, write_experiment

from spkrec.cli.main import spkrec


def eers(path):
    return {
        row["system"]: float(row["EER %"])
        for row in csv.DictReader(Path(path).read_text().splitlines(), delimiter="\t")
    }


@pytest.mark.slow
def test_the_demo_from_a_wheel(monkeypatch):
    shell(
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target",
        "wheel",
        "--directory",
        Path("dist").absolute(),
        cwd=ROOT,
    )
    with zipfile.ZipFile(next(Path("dist").glob("*.whl"))) as wheel:
        wheel.extractall("site")
    monkeypatch.setenv("PYTHONPATH", str(Path("site").absolute()))
    assert "/site/spkrec/" in shell(sys.executable, "-c", "import spkrec; print(spkrec.__file__)").stdout
    Path("mine.py").write_text(own_method_example())
    assert "synthetic" in shell("spkrec", "recipe", "demo", "--method", "mine.py:careful").stdout
    found = eers("exp/demo/results/results.tsv")
    assert found["unadapted"] > 2 * max(found["adapted"], found["3-in-domain-plda"])
    assert found["unadapted"] < 1.1 * found["1-out-of-domain"] and found["careful"] < found["unadapted"]
    assert next(iter(found.values())) <= min(eers("exp/demo/results/tutorial.tsv").values())
    figure2 = next(csv.DictReader(Path("exp/demo/results/figure2.tsv").read_text().splitlines(), delimiter="\t"))
    for line, system in {"in-domain PLDA %": "3-in-domain-plda", "plain cosine %": "plain-cosine"}.items():
        assert float(figure2[line]) == found[system]
    assert figure2["method"] == "careful"
    assert len(eers("exp/demo/results/table1.tsv")) == 5 and len(eers("exp/demo/results/tutorial.tsv")) == 8
    for name in ("figure2.pdf", "figure2.tsv", "figure3-map.png", "tutorial.pdf", "vectors.png", "report.html"):
        assert Path("exp/demo/results", name).stat().st_size


@pytest.mark.slow
def test_the_simulation_in_miniature():
    assert "not a reproduction" in shell("spkrec", "recipe", "simulated", "--divide", 10, "--stop-stage", 6).stdout
    found = eers("exp/simulated/results/results.tsv")
    assert found["adapted"] < found["unadapted"]
    assert "flatter" in Path("exp/simulated/results/report.html").read_text()

    shutil.copytree("exp/simulated", "copied", copy_function=shutil.copyfile)
    os.utime("copied/results/table1.tsv", (0, 0))  # a copy need not keep the order of the dates
    shell("spkrec", "recipe", "simulated", "--divide", 10, "--stage", 9, "copied")
    assert eers("copied/results/results.tsv") == found and Path("copied/results/table1.tsv").exists()

    # A report never mixes in the systems of earlier settings.
    Path("conf").mkdir()
    Path("conf/plda.conf").write_text("--rank=5\n")
    for stages, count in ((["--stage", 9], len(found)), (["--stop-stage", 4], 4), (["--stage", 9], 4)):
        shell("spkrec", "recipe", "simulated", "--divide", 10, "--conf", "conf", "--skip-missing", *stages)
        assert len(eers("exp/simulated/results/results.tsv")) == count
    assert not Path("exp/simulated/results/table1.tsv").exists()


@pytest.mark.slow
def test_the_benchmark_in_miniature(real_data):
    needs_kaldi()
    corpus = real_data / "corpora/speechocean762"
    report = shell(
        "spkrec", "recipe", "benchmark", "--corpus", corpus, "--divide", 16, "--parts", "speech,kernels,backend,scale"
    ).stdout
    for row in ("WAV to scores", "T E-step, per utterance", "with the search", "GFLOP/s", "one-hour recording"):
        assert row in report


def test_recipes_are_listed_and_their_copies_run():
    names = [line.split()[0] for line in ok("recipe").stdout.splitlines()]
    assert names == ["benchmark", "challenge", "commands", "dac13", "default", "demo", "simulated", "speechocean"]
    ok("recipe --copy", Path("my copy"))
    for name in names:
        assert "Usage: run.sh" in shell(f"my copy/recipes/{name}/run.sh", "--help").stdout
    shell("my copy/recipes/challenge/run.sh", "--stop-stage", 1, *write_experiment(Path("data")))
    assert Path("exp/challenge/features/test/1.h5").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["demo", "--jobs", "2"], "no option --jobs"),
        (["demo", "--nj", "a[$(touch x)]"], "whole number"),
        (["demo", "--stage"], "needs a value"),
        (["challenge", "a", "b"], "expected OOD IND"),
        (["challenge", *"abcde"], "not a data directory"),
        (["challenge", *"abcde", "JOBS"], "letters JOB"),
        (["speechocean", "--corpus", "."], "train/wav.scp"),
        (["dac13"], "--ldc or --data"),
    ],
)
def test_mistakes(words, cause):
    done = shell("spkrec", "recipe", *words, check=False)
    assert done.returncode == 1 and cause in done.stderr and "Traceback" not in done.stderr
    assert not list(Path().iterdir())


def test_a_download_is_whole_or_absent():
    Path("corpus").mkdir()
    Path("corpus/file").write_bytes(Path(__file__).read_bytes())
    Path("cut.tar.gz").write_bytes(Path(shutil.make_archive("whole", "gztar", ".", "corpus")).read_bytes()[:700])
    shutil.make_archive("zipped", "zip", ".", "corpus")
    with tarfile.open("escaping.tar.gz", "w:gz") as archive:
        archive.add("corpus/file", "../outside")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=Path.cwd())
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def download(name, suffix="tar.gz"):
            url = f"http://127.0.0.1:{server.server_port}/{name}.{suffix}"
            return shell(
                sys.executable, ROOT / "recipes/utils/download.py", url, f"out/{name}", "--corpus", check=False, env={}
            )

        assert all("give --corpus" in download(name).stderr for name in ("cut", "absent", "escaping"))
        assert download("whole").returncode == download("zipped", "zip").returncode == 0
        server.shutdown()
    assert sorted(path.name for path in Path("out").iterdir()) == ["whole", "zipped"]
    assert Path("out/whole/corpus/file").read_bytes() == Path(__file__).read_bytes()


def test_the_benchmark_times_every_command():
    script = runpy.run_path(str(ROOT / "recipes/benchmark/everything.py"))
    assert {line.split()[0] for line in script["COMMANDS"]} == set(spkrec.list_commands(click.Context(spkrec)))
