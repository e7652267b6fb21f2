import tracemalloc
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from support import ok, refused, run, shell, stored, voice, write_recordings

from spkrec import SpkrecError
from spkrec.arrays import runs
from spkrec.data.directory import Utterance
from spkrec.io.audio import open_recording


def features(*lines, options="", segments=None):
    Path("wav.scp").write_text("\n".join(lines))
    if segments:
        Path("segments").write_text(segments)
    ok("extract-mfcc", options, "wav.scp out.h5")
    Path("segments").unlink(missing_ok=True)
    return stored("out.h5", "features")


@pytest.fixture(autouse=True)
def recordings():
    left, right = (np.round(32767 * voice(speaker, seconds=2)).astype(np.int16) for speaker in (0, 1))
    for name, samples in {"a.wav": left, "a.flac": left, "b.wav": right, "part.wav": right[4000:12000]}.items():
        soundfile.write(name, samples, 8000)
    soundfile.write("stereo.wav", np.column_stack([left, right]), 8000)


def test_formats_pipes_and_streamed_headers_agree():
    expected, data = features("a a.wav"), Path("a.wav").read_bytes()
    Path("with space.wav").write_bytes(data)
    sources = ["a.flac", "with space.wav", "cat 'with space.wav' |"]
    for size in (0, 0xFFFFFFFF, 0x7FFFF000):
        Path(f"{size}.wav").write_bytes(data[:40] + size.to_bytes(4, "little") + data[44:])
        sources.append(f"cat {size}.wav |")
    for source in sources:
        np.testing.assert_array_equal(features(f"a {source}"), expected, err_msg=source)


def test_channels_and_segments():
    np.testing.assert_array_equal(features("a stereo.wav", options="--channel 1"), features("b b.wav"))
    np.testing.assert_array_equal(features("r stereo.wav", segments="a r 0.5 1.5 1"), features("a part.wav"))
    for end in (-1, 2.4):
        np.testing.assert_array_equal(features("r b.wav", segments=f"a r 0 {end}"), features("a b.wav"))


def test_higher_rates_are_resampled():
    samples = soundfile.read("a.wav")[0]
    soundfile.write("high.wav", np.fft.irfft(np.fft.rfft(samples), 6 * len(samples)) * 6, 48000, "FLOAT")
    found, expected = (features(f"a {name}", options="--high-freq 3400") for name in ("high.wav", "a.wav"))
    assert np.abs(found - expected).mean() < 0.02


def test_all_unreadable_files_are_reported_at_once():
    for suffix in ("wav", "flac", "aiff", "nist", "ogg"):
        soundfile.write(f"cut.{suffix}", voice(seconds=6), 8000)
        Path(f"cut.{suffix}").write_bytes((data := Path(f"cut.{suffix}").read_bytes())[: len(data) * 2 // 3])
    soundfile.write("low.wav", voice(), 6000)
    soundfile.write("nan.wav", np.append(voice(), np.nan), 8000, "FLOAT")
    Path("text.wav").write_text("hello")
    Path("short.sph").write_bytes(
        b"NIST_1A\n   1024\nsample_coding -s27 ulaw,embedded-shorten-v2.00\nend_head\n".ljust(2048)
    )
    early = {
        "cut.wav": "truncated",
        "cut.aiff": "truncated",
        "cut.nist": "truncated",
        "stereo.wav": "--channel",
        "low.wav": "--sample-frequency=6000",
        "text.wav": "not readable audio",
        "absent.wav": "No such file",
        "short.sph": "sph2pipe -f wav -p -c 1 short.sph |",
    }
    late = {
        "nan.wav": "NaN",
        "cut.flac": "truncated",
        "cat a.wav; exit 3 |": "status 3",
        "cat cut.wav |": "truncated",
        "false | cat |": "status 1",
    }
    for faults in (early, late, {"cut.ogg": "truncated"}):
        Path("wav.scp").write_text("good a.wav\n" + "".join(f"bad{k} {source}\n" for k, source in enumerate(faults)))
        lines = refused("extract-mfcc wav.scp out.h5", naming=["--skip-unreadable"]).splitlines()[1:]
        assert all(
            f"bad{k}" in line and cause in line
            for k, (line, cause) in enumerate(zip(lines, faults.values(), strict=True))
        )
        assert f"left out {len(faults)}" in ok("extract-mfcc --skip-unreadable wav.scp out.h5").stderr
        assert stored("out.h5", "ids").tolist() == ["good"]


def test_silence_is_left_out_and_a_later_trial_says_why(audio_files):
    soundfile.write("quiet.wav", np.zeros(8000), 8000)
    soundfile.write("brief.wav", voice()[:100], 8000)
    Path("wav.scp").write_text("a a.wav\nquiet quiet.wav\nbrief brief.wav\n")
    assert "left out 2" in ok("extract-mfcc wav.scp few.h5").stderr
    ok("extract-ivectors tvm.h5 few.h5 vectors.h5")
    ok("train-plda ivectors.h5 data/utt2spk plda.h5")
    Path("trials").write_text("a a\na quiet\na brief\n")
    refused(
        "score plda.h5 vectors.h5 vectors.h5 trials scores",
        naming=["quiet (left out: silence", "brief (left out: too short"],
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a r 0 3", "past the recording's end"),
        ("a r 1 0.5", "line 1"),
        ("a q 0 1", "not in wav.scp"),
        ("a r 0 1 B", "from 0"),
        ("a r 0 1\na r 1 2", "repeated id a"),
    ],
)
def test_bad_segments(line, cause):
    Path("wav.scp").write_text("r a.wav\n")
    Path("segments").write_text(line)
    refused("extract-mfcc wav.scp out.h5", naming=[cause])


def test_make_data():
    write_recordings(Path("audio"), [1, 10], 2)
    for stray in ("audio/speaker 1/notes.txt", "audio/speaker 1/._take 0.wav"):
        Path(stray).touch()
    assert "notes.txt" in ok("make-data audio data").stderr
    assert Path("data/utt2spk").read_text().splitlines()[1:3] == [
        "speaker_1/take_1.wav speaker_1",
        "speaker_10/take_0.wav speaker_10",
    ]
    assert "wrote 4 utterances" in ok("extract-mfcc data feats.h5").stderr
    Path("audio/stray.wav").touch()
    refused("make-data audio other", naming=["stray.wav", "subfolder"])


def encode(path, codec, samples, rate, tags=None, **options):
    """`samples` may be a list, with a sound track in each entry."""
    tracks = samples if isinstance(samples, list) else [samples]
    with av.open(path, "w", container_options=options) as container:
        container.metadata.update(tags or {})
        streams = [container.add_stream(codec, rate, layout="mono") for _ in tracks]
        for stream in streams:
            stream.codec_context.bit_rate = 32000
            if codec == "libmp3lame":
                stream.codec_context.qscale, stream.codec_context.bit_rate = True, 0  # a variable rate
        for stream, track in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(track.astype(np.float32)[None], "flt", "mono")
            frame.sample_rate, frame.pts = rate, 0
            container.mux([*stream.encode(frame), *stream.encode(None)])


def write_audio(name, seconds, rate=16000):
    codecs = {"mp3": "libmp3lame", "m4a": "aac", "webm": "libopus", "mkv": "flac", "wma": "wmav2", "avi": "pcm_s16le"}
    suffix = name.rpartition(".")[2]
    if suffix in codecs:
        encode(name, codecs[suffix], voice(seconds=seconds, rate=rate), rate, movflags="faststart")
    else:
        soundfile.write(name, voice(seconds=seconds, rate=rate), rate)
    return Path(name).read_bytes()


def decoded(source, channel=None):
    with open_recording(utterance := Utterance("u", source, channel)) as recording:
        return np.concatenate(list(recording.blocks(utterance))), recording.rate


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp3", "libmp3lame", {"write_xing": "0"}),
        ("a.m4a", "aac", {}),
        ("a.webm", "libopus", {}),
        ("g.wav", None, {}),
    ],
)
def test_every_sample_of_a_compressed_recording_arrives(name, codec, options):
    rate = 16000 if codec else 8000
    tone = 0.3 * np.sin(2 * np.pi * 440 * np.arange(3 * rate) / rate)
    samples = np.concatenate([np.random.default_rng(0).uniform(-0.5, 0.5, rate), tone])
    encode(name, codec, samples, rate, **options) if codec else soundfile.write(name, samples, rate, "GSM610")
    found, found_rate = decoded(name)
    assert 4 <= len(found) / found_rate < 4.2
    assert np.std(found[int(3.7 * found_rate) : int(3.9 * found_rate)]) == pytest.approx(tone.std(), rel=0.2)


def test_a_flac_that_was_streamed_has_no_length():
    soundfile.write("a.flac", voice(), 8000)
    expected, content = soundfile.read("a.flac", dtype="float32")[0], bytearray(Path("a.flac").read_bytes())
    content[22:26] = bytes(4)
    Path("a.flac").write_bytes(content)
    np.testing.assert_array_equal(decoded("a.flac")[0], expected)


def test_a_pipe_may_stop_reading_early():
    size = Path("a.wav").stat().st_size
    np.testing.assert_array_equal(decoded(f"cat a.wav /dev/zero | head -c {size} |")[0], decoded("a.wav")[0])


def test_a_playlist_opens_no_other_file():
    Path("list.wav").write_text("ffconcat version 1.0\nfile a.wav\n")
    refused("extract-mfcc list.wav out.h5", naming=["not readable audio"])


def test_resampling_is_announced_or_refused():
    soundfile.write("wide.wav", voice(rate=16000), 16000)
    assert "from 16000 Hz to 8000 Hz" in ok("extract-mfcc wide.wav out.h5").stderr
    refused("extract-mfcc --allow-downsample=false wide.wav out.h5", naming=["16000 Hz", "--allow-downsample"])


@pytest.mark.parametrize("suffix", ["wav", "ogg", "flac", "aiff", "au", "nist", "caf", "w64", "mp3", "m4a", "webm"])
def test_files_that_were_joined_end_to_end_arrive_whole(suffix):
    pieces = [write_audio(f"x.{suffix}", seconds, rate) for seconds, rate in ((1, 16000), (2, 24000), (1, 16000))]
    Path(f"joined.{suffix}").write_bytes(b"".join(pieces))
    samples, rate = decoded(f"joined.{suffix}")
    assert len(samples) / rate == pytest.approx(4, abs=0.4 if suffix == "mp3" else 0.05)


@pytest.mark.parametrize("suffix", ["mp3", "m4a", "webm", "mkv", "wma", "avi"])
def test_half_of_a_compressed_file_is_refused(suffix):
    content = write_audio(f"x.{suffix}", 4)
    samples, rate = decoded(f"x.{suffix}")
    assert len(samples) / rate == pytest.approx(4, abs=0.1)
    Path(f"x.{suffix}").write_bytes(content[: len(content) // 2])
    with pytest.raises(SpkrecError, match="truncated"):
        decoded(f"x.{suffix}")


@pytest.mark.parametrize(("name", "codec"), [("call.mkv", "flac"), ("call.ogg", "libopus"), ("call.mp4", "aac")])
def test_sound_tracks_are_channels(name, codec):
    encode(name, codec, [voice(0, seconds=1, rate=16000), voice(1, seconds=2, rate=16000)], 16000)
    refused("extract-mfcc", name, "out.h5", naming=["2 sound tracks", "--channel"])
    for channel, seconds in enumerate([1, 2]):
        samples, rate = decoded(name, channel)
        assert len(samples) / rate == pytest.approx(seconds, abs=0.05)


def test_a_wav_header_may_count_itself_and_tags_may_follow_but_sound_may_not():
    expected, content = decoded("a.wav")[0], Path("a.wav").read_bytes()

    def with_size(size, tail=b""):
        Path("x.wav").write_bytes(content[:40] + size.to_bytes(4, "little") + content[44:] + tail)
        return decoded("x.wav")[0]

    np.testing.assert_array_equal(with_size(len(content)), expected)
    for tail in (b"LIST" + (3000).to_bytes(4, "little") + b"x" * 3000, b"ID3\3" + b"x" * 3000, bytes(3000)):
        np.testing.assert_array_equal(with_size(len(content) - 44, tail), expected)
    with pytest.raises(SpkrecError, match=r"75% of the file lies beyond"):
        with_size((len(content) - 44) // 4)


def test_a_title_in_latin_1_and_one_bad_packet_cost_nothing():
    encode("x.mkv", "flac", voice(), 8000, {"title": "Jos#"})
    Path("x.mkv").write_bytes(Path("x.mkv").read_bytes().replace(b"Jos#", b"Jos\xe9"))
    assert len(decoded("x.mkv")[0]) == 8000

    content = bytearray(write_audio("x.m4a", 4))
    with av.open("x.m4a") as container:
        packets = [(packet.pos, packet.size) for packet in container.demux() if packet.size]
    for count, (place, size) in enumerate(packets[20:30]):
        content[place : place + size] = b"\xff" * size
        Path(f"{count + 1}.m4a").write_bytes(content)
    assert "1 of its" in ok("extract-mfcc 1.m4a out.h5").stderr
    assert len(decoded("1.m4a")[0]) == len(decoded("x.m4a")[0])
    refused("extract-mfcc 10.m4a out.h5", naming=["packets cannot be decoded"])


def test_channels_that_are_one_sound_need_no_choice():
    left, right = decoded("a.wav")[0], decoded("b.wav")[0]
    for channels in ([left, left], [left / 2, left], [0 * left, left]):
        soundfile.write("x.wav", np.column_stack(channels), 8000, "FLOAT")
        np.testing.assert_array_equal(decoded("x.wav")[0], left)
    few_words = np.where(np.arange(len(right)) < 800, right / 10, 0)
    soundfile.write("x.wav", np.column_stack([left, few_words]), 8000, "FLOAT")
    refused("extract-mfcc x.wav out.h5", naming=["2 channels"])


def test_telephone_files_without_a_header():
    soundfile.write("call.ulaw", decoded("a.wav")[0], 8000, "ULAW", format="RAW")
    np.testing.assert_allclose(decoded("call.ulaw")[0], decoded("a.wav")[0], atol=0.02)
    with pytest.raises(SpkrecError, match="no header"):
        decoded(str(Path("call.ulaw").rename("call.raw")))


def test_a_query_may_come_through_a_pipe_and_an_error_is_the_last_line(audio_files):
    ok("build-system --extractor tvm.h5 data system.h5")
    piped = shell("bash", "-c", "cat b.wav | spkrec compare system.h5 a.wav /dev/stdin", check=False).stdout
    assert "/dev/stdin: " in piped and piped == run("compare system.h5 a.wav b.wav").stdout.replace(
        "b.wav", "/dev/stdin"
    )
    soundfile.write("wide.wav", np.column_stack([voice(0, rate=16000), voice(1, rate=16000)]), 16000)
    failed = shell("spkrec", "compare", "--channel", "2", "system.h5", "a.wav", "wide.wav", check=False)
    assert failed.stderr.count("\n") == 1 and "no channel 2" in failed.stderr


def encode_at(path, codec, tracks, rate=16000, layout="mono", **options):
    """Each track is a list of (start in seconds, samples). The time stamps of its packets jump over the gaps."""
    with av.open(path, "w", container_options=options) as container:
        streams = [container.add_stream(codec, rate, layout=layout) for _ in tracks]
        for stream, pieces in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(np.float32([np.concatenate([own for _, own in pieces])]), "flt", layout)
            frame.sample_rate, frame.pts = rate, 0
            joined_starts = np.cumsum([0, *(len(own) / rate for _, own in pieces[:-1])])
            for packet in [*stream.encode(frame), *stream.encode(None)]:
                piece = max(np.searchsorted(joined_starts, float(packet.pts * packet.time_base), "right") - 1, 0)
                packet.pts = packet.dts = packet.pts + round(
                    (pieces[piece][0] - joined_starts[piece]) / packet.time_base
                )
                container.mux(packet)


def loud_stretches(source, channel=None):
    samples, rate = decoded(source, channel)
    tenths = samples[: len(samples) // (rate // 10) * (rate // 10)].reshape(-1, rate // 10)
    return runs(tenths.std(axis=1) > 0.02) / 10


TONE = 0.3 * np.sin(np.arange(2 * 16000) / 5)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.webm", "libopus"), ("a.ogg", "libopus"), ("a.mka", "flac"), ("a.ts", "aac"), ("a.m4a", "aac")],
)
def test_a_gap_in_the_time_stamps_is_silence(name, codec):
    encode_at(name, codec, [[(0, TONE), (5, TONE), (20, TONE)]], page_duration="20000")
    np.testing.assert_allclose(loud_stretches(name), [[0, 2], [5, 7], [20, 22]], atol=0.31)


@pytest.mark.parametrize("repeats", [2, 40], ids=["in the last block", "in the first block"])
def test_a_short_gap_in_ogg_plays_no_sound_twice(repeats):
    encode_at("a.ogg", "libopus", [[(0, TONE), (3, np.tile(TONE, repeats))]], page_duration="20000")
    np.testing.assert_allclose(loud_stretches("a.ogg"), [[0, 2], [3, 3 + 2 * repeats]], atol=0.31)


@pytest.mark.parametrize("rates", [(16000, 48000), (48000, 16000)])
def test_raw_aac_may_change_its_rate(rates):
    parts = []
    for rate in rates:
        encode_at("part.aac", "aac", [[(0, np.r_[np.resize(TONE, 2 * rate), np.zeros(rate)])]], rate=rate)
        parts.append(Path("part.aac").read_bytes())
    Path("a.aac").write_bytes(b"".join(parts))
    np.testing.assert_allclose(loud_stretches("a.aac"), [[0, 2], [3, 5]], atol=0.31)


@pytest.mark.parametrize(("name", "codec"), [("a.mka", "libopus"), ("a.mp4", "aac")])
def test_a_track_that_starts_late_keeps_its_time(name, codec):
    encode_at(name, codec, [[(0, TONE)], [(3, TONE)]])
    np.testing.assert_allclose([loud_stretches(name, track) for track in (0, 1)], [[[0, 2]], [[3, 5]]], atol=0.11)


def test_joined_streams_start_their_clock_again():
    encode_at("a.ts", "aac", [[(0, TONE), (5, TONE)]])
    Path("b.ts").write_bytes(2 * Path("a.ts").read_bytes())
    np.testing.assert_allclose(loud_stretches("b.ts"), [[0, 2], [5, 9], [12, 14]], atol=0.31)


def test_a_huge_gap_takes_no_memory_and_an_absurd_one_is_refused():
    encode_at("a.webm", "libopus", [[(0, TONE), (20 * 3600, TONE)]])
    tracemalloc.start()
    with open_recording(utterance := Utterance("u", "a.webm", start=20 * 3600 + 1)) as recording:
        assert np.concatenate(list(recording.blocks(utterance))).std() == pytest.approx(TONE.std(), rel=0.1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20e6
    encode_at("b.webm", "libopus", [[(0, TONE), (25 * 3600, TONE)]])
    refused("extract-mfcc b.webm out.h5", naming=["24 hours"])


def test_an_ogg_file_needs_no_end_flag():
    content = write_audio("a.ogg", 12)
    Path("live.ogg").write_bytes(content[: content.rindex(b"OggS")])
    whole, live = decoded("a.ogg")[0], decoded("live.ogg")[0]
    assert len(whole) / 2 < len(live) < len(whole)
    np.testing.assert_allclose(live, whole[: len(live)], atol=1e-3)


def test_the_silence_frames_of_amr_are_no_damage():
    random = np.random.default_rng(0)
    speech = b"".join(b"\x3c" + random.bytes(31) for _ in range(50))
    pause = b"\x44" + bytes(5) + b"\x7c" * 49
    Path("a.amr").write_bytes(b"#!AMR\n" + speech + pause + speech + pause)
    samples, rate = decoded("a.amr")
    # A pause is silence or comfort noise, by FFmpeg's version. Either way, the second speech must lie at its own time.
    first, _, second, _ = samples.reshape(4, 10, rate // 10).std(axis=2)
    np.testing.assert_allclose(second[1:], first[1:], rtol=0.02)
    assert "Warning" not in ok("extract-mfcc a.amr out.h5").stderr


def test_the_number_of_channels_may_change():
    encode_at("mono.mp3", "libmp3lame", [[(0, TONE)]], write_xing="0", id3v2_version="0")
    soundfile.write("stereo.mp3", np.column_stack([TONE, 0 * TONE]), 16000)
    Path("a.mp3").write_bytes(Path("mono.mp3").read_bytes() + Path("stereo.mp3").read_bytes())
    np.testing.assert_allclose([loud_stretches("a.mp3", side) for side in (0, 1)], [[[0, 4.2]], [[0, 2]]], atol=0.21)


@pytest.mark.parametrize("source", ["a.m4a", "cat long.wav |"])
def test_a_full_temporary_folder_is_named_and_no_file_is_left_out_for_it(source, tmp_path):
    write_audio("a.m4a", 20)
    write_audio("long.wav", 20)
    Path("wav.scp").write_text(f"a a.wav\nb {source}\n")
    command = f"ulimit -f 300; TMPDIR={tmp_path} spkrec extract-mfcc --skip-unreadable wav.scp out.h5"
    failed = shell("bash", "-c", command, check=False)
    assert failed.returncode == 1 and f"Error: {tmp_path}: " in failed.stderr and "TMPDIR" in failed.stderr
