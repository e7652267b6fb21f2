"""Joining speakers to transcripts."""

import json
from pathlib import Path

import numpy as np
import pysubs2
import pytest
from support import ok, refused

LINE = "SPEAKER {} 1 {} {} <NA> <NA> {} <NA> <NA>\n"


@pytest.fixture(autouse=True)
def turns(in_scratch_folder):
    Path("in.rttm").write_text("".join(LINE.format("a", *own) for own in [(0, 2, "Anna_Lee"), (2.2, 2, "speaker2")]))


def labelled(name, content, output="out.json"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else json.dumps(content).encode())
    ok("label-transcript in.rttm", name, output)
    text = Path(output).read_text()
    return [(own["speaker"], own["text"]) for own in json.loads(text)["segments"]] if output == "out.json" else text


def words(*timed):
    return [{"word": word} | ({} if start is None else {"start": start, "end": start + 0.4}) for word, start in timed]


def test_whispers_segment_is_split_where_the_speaker_changes():
    timed = words((" Who", 0.2), (" is", 0.8), (" it?", 1.5), (' "Me."', 2.3))
    segment = {"start": 0, "end": 4, "text": ' Who is it? "Me."'}
    expected = [("Anna Lee", "Who is it?"), ("speaker2", '"Me."')]
    assert labelled("t.json", {"segments": [segment | {"words": timed}]}) == expected
    assert labelled("t.json", {"segments": [segment], "words": timed}) == expected
    assert [own["start"] for own in json.loads(Path("out.json").read_text())["segments"]] == [0, 2.3]


def test_words_without_times_or_spaces_are_kept():
    timed = words(("In", 0.1), ("2014", None), ("你", 1.2), ("好", 2.5), ("£5", None))
    found = labelled("t.json", [{"start": 0, "end": 4, "text": "In 2014 你好 £5", "words": timed}])
    assert found == [("Anna Lee", "In 2014 你"), ("speaker2", "好 £5")]


@pytest.mark.parametrize("seed", range(5))
def test_no_letter_is_lost_and_each_word_gets_the_speaker_of_its_time(seed):
    random = np.random.default_rng(seed)
    starts = np.sort(random.choice([*np.arange(0, 1.5, 0.1), *np.arange(2.3, 3.7, 0.1)], 12))
    timed = words(*(("".join(random.choice(list("ab<&{,"), 3)), start) for start in starts))
    text = " ".join(own["word"] for own in timed)
    found = labelled("t.json", [{"start": 0, "end": 4, "text": text, "words": timed}])
    assert " ".join(part for _, part in found) == text and len(found[0][1].split()) == np.sum(starts < 2)


SRT = "1\n00:00:00,100 --> 00:00:01,900\n<i>It was</i>\n<inaudible>\n\n2\n00:00:02,300 --> 00:00:04,000\nin\n1999\n"
VTT = """WEBVTT

NOTE made by a program

intro
00:00.100 --> 00:01.900 align:start
<v Bob>It<00:00:00.500><c> was</c>
&lt;inaudible&gt;

NOTE a remark

second cue
00:00:02.300 --> 00:00:04.000
in
1999"""


@pytest.mark.parametrize("text", [SRT, VTT, "\ufeff" + SRT.replace("\n", "\r\n"), VTT.replace("\n", "\r\n")])
def test_subtitles_keep_their_words_and_nothing_else(text):
    assert labelled("t.sub", text) == [("Anna Lee", "It was\n<inaudible>"), ("speaker2", "in\n1999")]


def test_each_form_of_output():
    assert labelled("t.srt", SRT, "out.txt") == "Anna Lee: It was <inaudible>\n\nspeaker2: in 1999\n\n"
    assert "<v Anna Lee>It was\n&lt;inaudible&gt;\n" in labelled("t.srt", SRT, "out.vtt")
    labelled("t.srt", SRT, "out.srt")
    for name in ("out.srt", "out.vtt"):
        assert [(cue.start, cue.end) for cue in pysubs2.load(name)] == [(100, 1900), (2300, 4000)]
    assert Path("out.srt").read_text().endswith("\nspeaker2: in\n1999\n\n")


def test_a_name_stays_text():
    Path("in.rttm").write_text("SPEAKER a 1 0 5 name=%3Cb%3E%20%26%20--%3E <NA> x <NA> <NA>\n")
    assert "<v &lt;b&gt; &amp; --&gt;>" in labelled("t.srt", SRT, "out.vtt")


def test_words_far_from_every_turn_get_no_speaker():
    segments = [{"start": start, "end": start + 1, "text": "so"} for start in (4.5, 60)]
    assert labelled("t.json", segments) == [("speaker2", "so"), (None, "so")]
    Path("t.json").write_text(json.dumps(segments[1:]))
    refused("label-transcript in.rttm t.json new.srt", naming=["nobody in a", "t.json"])


def test_the_recording_is_given_or_is_the_transcripts_name():
    Path("in.rttm").write_text(LINE.format("a", 0, 5, "x") + LINE.format("more/my_b", 0, 5, "y"))
    Path("t.srt").write_text(SRT)
    Path("my b.srt").write_text(SRT)
    refused("label-transcript in.rttm t.srt out.txt", naming=["--recording", "more/my_b"])
    refused("label-transcript --recording c in.rttm t.srt out.txt", naming=["no recording 'c'"])
    for arguments, label in ((["--recording a in.rttm t.srt"], "x"), (["in.rttm", Path("my b.srt")], "y")):
        ok("label-transcript", *arguments, "out.txt")
        assert Path("out.txt").read_text().startswith(label)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("just words", "no times"),
        ('{"segments": [', "not whole JSON"),
        ('{"text": "a"}', '"segments"'),
        ('[{"text": "a", "start": "0"}]', "segment 1"),
        (SRT.replace("00:00:02,300", "2.3"), "cannot be read"),
    ],
)
def test_a_bad_transcript_is_refused(text, cause, recwarn):
    Path("t.json").write_text(text)
    refused("label-transcript in.rttm t.json out.srt", naming=["t.json", cause])
    assert not [warning for warning in recwarn if "pysubs2" in warning.filename]


def test_a_users_own_transcript_is_not_replaced():
    Path("t.srt").write_text(SRT)
    Path("mine.srt").write_text(SRT)
    refused("label-transcript in.rttm t.srt mine.srt", naming=["overwritten"])
    refused("label-transcript in.rttm t.srt out.doc", naming=[".vtt"])
