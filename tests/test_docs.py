"""The documented commands run. As a script, this writes the two references."""

import inspect
import re
import shutil
import sys
import textwrap
from itertools import product
from pathlib import Path

import click
import numpy as np
import pytest
import soundfile
from support import ROOT, Domain, metrics, ok, own_method_example, shell, stored, write_recordings, write_set

import spkrec as package
from spkrec.cli.main import spkrec

METHODS = {
    "System": "default load save compare query diarize voices",
    "Gallery": "load editing save enroll verify identify forget names",
    "Vectors": "subset",
    "Model": "load save",
    "Evaluation": "text save",
}


def commands(context):
    yield context
    if isinstance(group := context.command, click.Group):
        for name in group.list_commands(context):
            yield from commands(click.Context(group.get_command(context, name), context, name))


def contexts():
    return list(commands(click.Context(spkrec, info_name="spkrec", terminal_width=110, **spkrec.context_settings)))


def reference():
    sections = (f"## {context.command_path}\n\n```text\n{context.get_help()}\n```\n" for context in contexts())
    return "\n".join(["# Commands\n\nThis page is generated from `--help`.\n", *sections])


def described(name, thing, level):
    """A heading, the signature without its types, and the docstring."""
    signature = ""
    if inspect.isfunction(thing) or inspect.ismethod(thing) or name in ("Gallery", "Vectors"):
        found = inspect.signature(thing)
        bare = [p.replace(annotation=p.empty) for p in found.parameters.values() if p.name not in ("self", "job")]
        shown = found.replace(parameters=bare[: 3 if name == "Vectors" else None], return_annotation=found.empty)
        signature = textwrap.indent(textwrap.fill(f"{name}{shown}", 112, subsequent_indent="    "), "    ") + "\n\n"
    return f"{'#' * level} {name}\n\n{signature}{inspect.getdoc(thing)}\n"


def api_reference():
    sections = [
        "# Python\n\nThis page is generated from the docstrings. Each name is in `spkrec`. A path may be a string.\n"
    ]
    for name in package.__all__:
        sections.append(described(name, thing := getattr(package, name), 2))
        sections += [
            described(f"{name}.{method}", getattr(thing, method), 3) for method in METHODS.get(name, "").split()
        ]
    return "\n".join(sections)


def follow(page):
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)
    assert blocks
    return [
        shell(*{"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}[kind], code).stdout for kind, code in blocks
    ]


def test_the_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text() == reference(), "run: python tests/test_docs.py"
    assert (ROOT / "docs/python.md").read_text() == api_reference(), "run: python tests/test_docs.py"


def test_every_example_uses_real_options():
    for context in contexts()[1:]:
        assert f"Example:\n    {context.command_path}" in context.get_help()
        options = {name for param in context.command.get_params(context) for name in param.opts}
        assert set(re.findall(r"--[\w-]+", context.command.epilog)) <= options


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        assert (target := page.parent / (name or page.name)).exists()
        if anchor:
            assert anchor in [h.lower().replace(" ", "-") for h in re.findall(r"^#+ (.*)", target.read_text(), re.M)]


@pytest.mark.slow
def test_from_recordings():
    for name, speakers in {"old": range(20), "new": range(20, 28), "eval": range(30, 38)}.items():
        write_recordings(Path("recordings", name), speakers, 6)
    follow("own-recordings.md")
    assert metrics("trials scores.adapted")[0]["eer"] < 0.4
    np.testing.assert_allclose(
        np.loadtxt("scores.adapted", usecols=2), stored("exp/mine/scores/adapted.h5", "scores"), atol=1e-3
    )


@pytest.mark.slow
def test_decisions_and_telephone_copies(real_models, real_data):
    *readers, anna = [
        path for path in sorted(real_data.glob("corpora/librispeech/*/*")) if len(list(path.iterdir())) > 1
    ][:9]
    for reader in readers:
        shutil.copytree(reader, Path("recordings", reader.name))
    for name, path in zip(("anna2", "anna1", "call"), sorted(anna.glob("*/*"))[::5], strict=True):
        soundfile.write(f"{name}.wav", *soundfile.read(path))
    assert follow("decisions.md")[4].split()[-1] == "Anna"
    assert "192 utterances" in follow("data.md")[0]


@pytest.mark.slow
def test_conversations(real_models, real_data):
    """Each simulated call has a caller of its own, and the same agent."""
    agent, *callers = sorted(real_data.glob("corpora/hyke/*/"))[:24]
    Path("calls").mkdir()
    reference = []
    for number, caller in enumerate(callers):
        turns = [soundfile.read(path)[0] for path in (caller / "5.flac", agent / f"{1 + number % 5}.flac")]
        soundfile.write(f"calls/{caller.name}.wav", np.concatenate(turns), 8000)
        first, second = (len(turn) / 8000 for turn in turns)
        reference.append(f"SPEAKER {caller.name} 1 0 {first} <NA> <NA> caller <NA> <NA>\n")
        reference.append(f"SPEAKER {caller.name} 1 {first} {second} <NA> <NA> agent <NA> <NA>\n")
    Path("reference.rttm").write_text("".join(reference))
    shutil.copy(f"calls/{callers[0].name}.wav", "call.wav")
    package.System.default().save("system.h5")
    ok("enroll system.h5 Anna", *(callers[0] / f"{take}.flac" for take in (2, 4)), "people.h5")
    printed = follow("conversations.md")
    assert f"{callers[0].name}.wav, at" in printed[3] and ": Anna (" in printed[3] and "was built on" in printed[4]


@pytest.mark.slow
def test_from_a_folder_to_named_people(real_models, real_data):
    """Each simulated episode has two of eight readers."""
    readers = [sorted(reader.glob("*/*")) for reader in sorted(real_data.glob("corpora/librispeech/*/*"))[1:17:2]]
    Path("episodes").mkdir()
    for number, (step, first) in enumerate(product((1, 2), range(8)), 1):
        files = [readers[own].pop() for own in 2 * [first, (first + step) % 8]]
        soundfile.write(
            f"episodes/episode{number}.wav", np.concatenate([soundfile.read(f, 96000)[0] for f in files]), 16000
        )
    Path("names.csv").write_text((ROOT / "docs/collections.md").read_text().split("```csv\n")[1].split("```")[0])
    Path("episode1.srt").write_text("1\n00:00:00,500 --> 00:00:02,000\nGood morning.\n")
    printed = follow("collections.md")
    assert "Anna Lee: " in printed[2] and printed[2].count(" in 4 recordings") >= 7
    assert "<v Anna Lee>Good morning." in Path("episode1.vtt").read_text() and "have labels" in printed[4]


@pytest.mark.slow
def test_from_embeddings():
    old, new = Domain(16, 1), Domain(16, 2)
    for name, domain in {"old": old, "new": new, "dev": new, "eval": new}.items():
        write_set(name, *domain.draw(40, 6))
    printed = follow("own-embeddings.md")
    plain, calibrated = metrics("trials scores.plain scores.llr")
    assert calibrated["eer"] < plain["eer"] and calibrated["cllr"] < plain["cllr"]
    assert float(printed[-1].split()[-1]) == pytest.approx(calibrated["eer"], abs=0.03)


def test_a_method_of_ones_own(vector_files):
    assert len(own_method_example().splitlines()) <= 20
    Path("mine.py").write_text(own_method_example())
    for suffix in ("npz", "utt2spk"):
        Path(f"ind.{suffix}").rename(f"new.{suffix}")
    page = (ROOT / "docs/own-methods.md").read_text()
    for line in page.split("```sh\n")[1].split("```")[0].replace("\\\n", "").splitlines():
        ok(line.removeprefix("spkrec "))
    before, after = metrics("trials scores scores.careful")
    assert after["eer"] < before["eer"] and Path("figures/figure3-careful.png").exists()


@pytest.mark.slow
def test_from_kaldi(real_data):
    for path in (real_data / "kaldi/reference").iterdir():
        Path(path.name).symlink_to(path)
    follow("own-kaldi.md")
    imported, adapted = metrics("trials scores.imported scores.adapted")
    assert adapted["eer"] < imported["eer"]


def test_reading_an_archive(audio_files):
    assert follow("archives.md")[0].endswith(", 40)\n")


@pytest.mark.slow
def test_jobs_by_hand(audio_files):
    follow("clusters.md")
    assert Path("big-ubm.h5").exists()


if __name__ == "__main__":
    (ROOT / "docs/commands.md").write_text(reference())
    (ROOT / "docs/python.md").write_text(api_reference())
