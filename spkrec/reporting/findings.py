"""What build-system, the audit and the decisions say, in plain words."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from spkrec.diarization.turns import Voice
from spkrec.errors import first_few

Finding = Mapping[str, Any]
FEW_SPEAKERS = 30

SHOWN_STRETCHES = 3  # of a voice. JSON has them all.
SHOWN_RECORDINGS = 5  # of a person
JOINERS = re.compile("[\u200c\u200d]")  # they cannot be seen, but Persian and Indic names are spelt with them
LOWEST_SHOWN_RATE = 1e-4  # a lower one follows a trend, and was never measured


def shown(text: str) -> str:
    """A user's text on one line, with nothing that a terminal would obey."""
    return text if JOINERS.sub("", text).isprintable() else repr(text)


def system_text(found: Mapping[str, Any], audit: Sequence[Finding] = ()) -> list[str]:
    """A paragraph for each thing that a user should know."""
    labelled, lines = found["labelled_utterances"], [f"The system was built on {found['utterances']:,} utterances."]
    if found["left_out"]:
        lines[0] += f" {found['left_out']:,} more were left out."
    if found.get("copies"):
        lines[0] += f" {found['copies']:,} more were copies of those, and count once."
    lines[0] += (
        f" {labelled:,} have labels, of {found['labelled_speakers']:,} speakers." if labelled else " None has a label."
    )
    if found["clusters"]:
        lines[0] += (
            f" Clustering found {found['clusters']:,} speakers among the {'others' if labelled else 'utterances'}."
        )
    if not found["calibrated"]:
        return [
            *lines,
            "Nobody seems to speak twice, or too few do, so the utterances are taken to be different people. "
            "The scores are uncalibrated: they rank trials, but are not log-likelihood ratios.",
            "Decisions can still keep a false-alarm rate. How often the right person is missed is not known.",
            "Labels would help: give two or more sessions of each of ten speakers, or more.",
        ]
    lines.append(
        f"On {found['held_out_speakers']:,} held-out speakers, its equal error rate (EER) is "
        f"{found['held_out_eer']:.2%}, and that of the plain cosine is {found['cosine_eer']:.2%}. "
        f"At 1% false alarms it misses the right person {found['held_out_missed_at_1_percent']:.1%} of the time, "
        f"and the cosine {found['cosine_missed_at_1_percent']:.1%}. "
        f"Its scores are calibrated log-likelihood ratios, with a Cllr of {found['held_out_cllr']:.3f}."
    )
    if gallery := found.get("gallery"):
        lines.append(
            f"In a gallery of {gallery['people']} people with {gallery['utterances']} utterances each, expect it to "
            f"name about {gallery['named']:.0%} of their other utterances, and 1% of strangers."
        )
    if found["clusters"] and found["labelled_speakers"] < FEW_SPEAKERS:
        lines.append("These rates flatter, because clusters are easier to tell apart than real speakers are.")
    if not found["across_sessions"]:
        lines.append(
            "These rates will flatter if a speaker's utterances come from one session. To measure across sessions, "
            "give an utt2session, or a subfolder for each session."
        )
    lines.append(
        f"The held-out speakers show false-alarm rates down to {found['lowest_measured_rate']:.2g} for one comparison. "
        "Lower rates, which a large gallery needs too, follow the trend of those."
    )
    return [*lines, _label_advice(found), *_audit_summary(audit)]


def _label_advice(found: Mapping[str, Any]) -> str:
    if found["clusters"] and found["labelled_speakers"] < FEW_SPEAKERS:
        return f"More labels would help: {FEW_SPEAKERS} labelled speakers give error rates that you can trust."
    if found["more_labels_help"]:
        return "More labels would help: with half of these speakers, the system does worse."
    if found["labelled_speakers"] < FEW_SPEAKERS:
        return "More labels would help: with so few speakers, these rates and the calibration are uncertain."
    return "More labels would help little: with half of these speakers, the system does about as well."


def _audit_summary(audit: Sequence[Finding]) -> list[str]:
    if not audit:
        return []
    counts = Counter(finding["kind"] for finding in audit)
    phrases = {
        "mislabelled": "utterances that seem mislabelled",
        "one person": "pairs of speakers who seem to be one person",
        "two people": "speakers who seem to be two people",
    }
    firsts = {finding["kind"]: finding for finding in reversed(audit)}
    return [
        f"The audit of the labels found {', '.join(f'{phrases[kind]}: {count:,}' for kind, count in counts.items())}. "
        "Wrong labels make the system and its rates wrong. 'spkrec audit-labels' and --report list them all. "
        f"For example, {'; '.join(finding_text(firsts[kind]) for kind in counts)}."
    ]


def finding_text(finding: Finding) -> str:
    if finding["kind"] == "one person":
        return "speakers {} and {} seem to be one person".format(*map(shown, finding["speakers"]))
    speaker = shown(finding["speaker"])
    if finding["kind"] == "two people":
        return f"speaker {speaker} seems to be two people, of whom one speaks {first_few(finding['utterances'])}"
    other = shown(finding["sounds_like"]) if finding["sounds_like"] else "somebody else"
    return f"utterance {finding['utterance']} is labelled {speaker}, but sounds like {other}"


def speakers_text(recording: str, speakers: Sequence[Voice]) -> str:
    each = [f"{shown(speaker.label)} {speaker.seconds:.1f} s" for speaker in speakers]
    return f"{shown(recording)}: {', '.join(each) or 'no speech'}"


def person_text(person: Mapping[str, Any]) -> str:
    recordings = [shown(name) for name in person["recordings"]]
    number = "1 recording" if len(recordings) == 1 else f"{len(recordings):,} recordings"
    return (
        f"{shown(person['label'])}: {person['seconds']:,.1f} s in {number} ({first_few(recordings, SHOWN_RECORDINGS)})"
    )


def voices_record(recording: str, voices: Sequence[Voice]) -> dict[str, Any]:
    """For JSON."""
    records = [
        {
            "label": voice.label,
            "channel": voice.channel,
            "turns": voice.times.tolist(),
            "seconds": round(voice.seconds, 3),
            "vector": None if voice.vector is None else voice.vector.tolist(),
        }
        for voice in voices
    ]
    return {"recording": recording, "voices": records}


def times_text(times: Iterable[Iterable[float]], channel: int | None = None) -> str:
    """When a voice speaks."""
    stretches = ["{:.1f}-{:.1f}".format(*stretch) for stretch in times]
    more = " and later" if len(stretches) > SHOWN_STRETCHES else ""
    side = "" if channel is None else f"in channel {channel} "
    return f"{side}at {', '.join(stretches[:SHOWN_STRETCHES])} s{more}"


def rate_text(stranger_rate: float) -> str:
    if stranger_rate < LOWEST_SHOWN_RATE:
        return f"fewer than 1 stranger in {1 / LOWEST_SHOWN_RATE:,.0f} would score this high"
    if stranger_rate > 1 / 2:
        return "most strangers would score this high"
    return f"about 1 stranger in {float(f'{1 / stranger_rate:.2g}'):,.0f} would score this high"


def decision_text(decision: Mapping[str, Any], yes: str, no: str) -> str:
    if decision["llr"] is None:
        return f"no decision: {shown(decision['reason'])}"
    if decision["reason"]:
        return f"cannot tell: {decision['reason']}"
    facts = [rate_text(decision["stranger_rate"])]
    if decision["seconds"] is not None:
        facts.append(f"{decision['seconds']:.1f} s of speech")
    if decision["calibrated"]:
        facts.append(f"log-likelihood ratio {decision['llr']:.2f}")
    return f"{yes if decision['accept'] else no} ({'; '.join(facts)})"
