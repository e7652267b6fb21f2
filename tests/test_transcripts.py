"""Joining speakers to transcripts."""

import json
import re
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


@pytest.mark.parametrize("header", ["", "WEBVTT\n\n"])
@pytest.mark.parametrize(
    "text", ["<I think so> yes", "if a <b and c > d", r"C:\New", "1:02:03.50 or 1:02:04.10", "42", "one\n\ntwo"]
)
def test_text_that_looks_like_markup_stays(header, text):
    cues = f"1\n00:00:00.100 --> 00:00:01.900\n{text}\n \n2\n00:00:02.300 --> 00:00:04.000\n{text}"
    assert [own for _, own in labelled("t.sub", header + cues)] == 2 * [text.replace("\n\n", "\n")]


@pytest.mark.parametrize(
    ("header", "between"),
    [("", "\n\n2\n\n"), ("", "\n2\t\n"), ("", "\n\n\ufeff1\n"), ("", "\n\n")]
    + [("WEBVTT\n\n", own) for own in ("\n\nWEBVTT\nKind: captions\n\n", "\n\nSTYLE\n::cue {}\n\n", "\n2\n", "\n")],
)
@pytest.mark.parametrize("arrow", ["-->", "-- >"])
def test_what_stands_between_cues_is_not_spoken(header, between, arrow):
    cues = f"00:00:00.100 --> 00:00:01.900\n \nin May{between}00:00:02.300 {arrow} 00:00:04.000\nyes\n"
    assert labelled("t.sub", header + cues) == [("Anna Lee", "in May"), ("speaker2", "yes")]


def test_two_voice_tags_leave_two_words():
    assert labelled("t.vtt", "WEBVTT\n\n00:00.100 --> 00:01.900\n<v Al>one</v><v Bo>two</v>") == [
        ("Anna Lee", "one two")
    ]


ROLLING = [
    ("00.100", "02.990", " \nwho<00:00:00.800><c> is</c><00:00:01.400><c> it</c><00:00:02.300><c> me</c>"),
    ("02.990", "03.000", "who is it me\n "),
    ("03.000", "03.490", "who is it me\nme"),
    ("03.490", "03.500", "me\n "),
    ("03.500", "04.000", "me\nme"),
]


def test_youtubes_rolling_captions_give_each_word_once_at_its_time():
    cues = "".join(f"00:00:{start} --> 00:00:{end} align:start\n{text}\n\n" for start, end, text in ROLLING)
    assert labelled("t.vtt", f"WEBVTT\nKind: captions\n\n{cues}", "out.txt") == (
        "Anna Lee: who is it\n\nspeaker2: me me me\n\n"
    )


@pytest.mark.parametrize(("first", "second"), [("In 1984.", "25 came"), ("Ah 你？", "“好”")])  # noqa: RUF001
def test_words_and_signs_without_times_go_with_their_sentence(first, second):
    text = f"{first} {second}" if first.isascii() else first + second
    found = re.findall(r"[\w.]+|\S", text)
    timed = words(*((word, {"In": 1, "你": 1, "came": 3, "好": 3}.get(word)) for word in found))
    segments = [{"start": 0, "end": 4, "text": text, "words": timed}]
    assert labelled("t.json", segments) == [("Anna Lee", first), ("speaker2", second)]
    written = [word for own in json.loads(Path("out.json").read_text())["segments"] for word in own["words"]]
    assert [{key: word[key] for key in word.keys() - {"speaker"}} for word in written] == timed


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
    in_one = [{"start": 3, "end": 61, "text": "so far", "words": words(("so", 3), ("far", 60))}]
    assert labelled("t.json", in_one) == [("speaker2", "so"), (None, "far")]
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
        (SRT.replace("00:00:02,300", "2.3"), "line 7: the times cannot be read"),
        ("[00:00:00.000 --> 00:00:02.000]  Hello", "line 1"),
        ("00:00:00,000 --> 00:00:02,000 Hello", "line of their own"),
    ],
)
def test_a_bad_transcript_is_refused(text, cause):
    Path("t.json").write_text(text)
    refused("label-transcript in.rttm t.json out.srt", naming=["t.json", cause])


def test_a_users_own_transcript_is_not_replaced():
    Path("t.srt").write_text(SRT)
    Path("mine.srt").write_text(SRT)
    refused("label-transcript in.rttm t.srt mine.srt", naming=["overwritten"])
    refused("label-transcript in.rttm t.srt out.doc", naming=[".vtt"])
