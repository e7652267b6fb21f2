"""Linking people across recordings, and the page on which they are reviewed. The voices and models are stand-ins."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.support.wait import WebDriverWait
from sklearn.metrics import adjusted_rand_score
from support import needs, ok, refused, require_kaldis_rules, talk, write_audio

from spkrec.io.names import read_names
from spkrec.io.rttm import read_rttm
from spkrec.speakers.linking import Linker
from spkrec.speakers.voice_model import VoiceModel

CASTS = {"e1": (0, 1), "e2": (2, 0), "e3": (0, 1), "e4": (6, 4)}
FIRST_THREE = ["e1,person1", "e1,person2", "e2,person3"]
LINK = "link-speakers --system system.h5"


def write_episodes(casts, rttm):
    lines = []
    for name, cast in casts.items():
        write_audio(f"episodes/{name}.wav", talk(*cast, first_take=100 * int(name[1:])))
        lines += [f"SPEAKER {name} 1 {5.5 * k} 5 <NA> <NA> speaker{k + 1} <NA> <NA>\n" for k in range(len(cast))]
    Path(rttm).write_text("".join(lines))


@pytest.fixture
def episodes(talk_system):
    write_episodes(CASTS, "in.rttm")
    return ok(LINK, "in.rttm episodes linked.rttm").stdout


def labels(path):
    rttm = read_rttm(Path(path))
    return [rttm.names.get(own.label, own.label) for name in sorted(rttm.speakers) for own in rttm.speakers[name]]


def persons(*numbers):
    return [own if isinstance(own, str) else f"person{own}" for own in numbers]


def test_a_label_means_one_person(episodes):
    assert labels("linked.rttm") == persons(1, 2, 3, 1, 1, 2, 4, 5)
    assert episodes.startswith("person1: 15.0 s in 3 recordings (e1, e2, e3)\nperson2: 10.0 s in 2")
    first, *_ = json.loads(ok(LINK, "--json in.rttm episodes again.rttm").stdout)
    assert first == {"label": "person1", "seconds": 15, "recordings": {"e1": 5, "e2": 5, "e3": 5}}


def simulated(shared, seed=0):
    """Sixty recordings of two people, out of thirty who all have that share of their voices in common."""
    random = np.random.default_rng(seed)
    people = np.concatenate([random.choice(30, 2, replace=False) for _ in range(60)])
    own = 0.75**0.5 * random.normal(size=(30, 192))[people] + 0.5 * random.normal(size=(120, 192))
    vectors = shared**0.5 * random.normal(size=192) + (1 - shared) ** 0.5 * own
    return Linker(VoiceModel.plain(192).points(vectors, np.full(120, 60)), np.arange(120) // 2), people


@pytest.mark.parametrize("shared", [0, 0.3, 0.7])
def test_a_collection_calibrates_itself(shared):
    linker, people = simulated(shared)
    assert adjusted_rand_score(people, linker.people(np.full(120, -1))) == 1


def test_two_voices_of_one_recording_are_never_joined():
    linker, _ = simulated(0.1)
    linker.points.values[1] = linker.points.values[0]
    assert (np.diff(linker.people(np.full(120, -1)).reshape(-1, 2)) != 0).all()


def test_the_doubts_are_the_wrong_links_with_the_most_speech_first():
    linker, people = simulated(0.1)
    seconds, labels = np.full(120, 10.0), people.copy()
    labels[0], labels[2], seconds[2] = 30, people[5], 12
    joined, split = linker.doubts(np.unique(labels, return_inverse=True)[1], seconds, 10)[:2]
    assert joined.second == 2 and joined.chance < 0.1 and 0 in split[:2] and split.chance > 0.9


def test_earlier_people_keep_their_labels_and_names(episodes):
    Path("names.csv").write_text("recording,label,name\ne1,person2,Bo Ek\ne4,person5,Bo Ek\n")
    ok(LINK, "--names names.csv linked.rttm episodes named.rttm")
    write_episodes({"e0": (5, 6), "e5": (1, 0)}, "new.rttm")
    Path("all.rttm").write_text(Path("new.rttm").read_text() + Path("named.rttm").read_text())
    ok(LINK, "all.rttm episodes more.rttm")
    found = labels("more.rttm")
    assert found[:10] == persons(5, 4, 1, "Bo Ek", 3, 1, 1, "Bo Ek", 4, "Bo Ek") and found[11] == "person1"


def test_a_voice_that_was_taken_out_is_not_joined_to_a_newcomer(episodes):
    Path("names.csv").write_text("e1,person2,person2\ne3,person2,person6\n")  # as the page saves it
    write_episodes({"e5": (5, 0)}, "new.rttm")
    Path("all.rttm").write_text(Path("linked.rttm").read_text() + Path("new.rttm").read_text())
    ok(LINK, "--names names.csv all.rttm episodes out.rttm")
    assert labels("out.rttm") == persons(1, 2, 3, 1, 1, 6, 4, 5, 7, 1)


def test_another_name_on_one_voice_of_a_named_person_takes_it_out(episodes):
    Path("names.csv").write_text("e1,person1,Anna\n")
    ok(LINK, "--names names.csv linked.rttm episodes named.rttm")
    Path("names.csv").write_text("e3,Anna,Eva\n")
    ok(LINK, "--names names.csv named.rttm episodes out.rttm")
    assert labels("out.rttm") == persons("Anna", 2, 3, "Anna", "Eva", 2, 4, 5)


@pytest.mark.parametrize("seed", range(3))
def test_a_few_recordings_that_were_linked_apart_are_noticed_wherever_they_lie(seed):
    linker, people = simulated(0.1, seed)
    places = np.random.default_rng(seed).permutation(60).repeat(2)
    assert linker.are_linked(people, places)
    assert not linker.are_linked(np.where(places < 58, people, (people + 1) % 30), places)


def test_another_programs_labels_may_look_like_ours(episodes):
    Path("theirs.rttm").write_text(Path("in.rttm").read_text().replace("speaker", "person"))
    ok(LINK, "theirs.rttm episodes out.rttm")
    assert adjusted_rand_score(labels("out.rttm"), labels("linked.rttm")) == 1


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("e2,person1,Anna", ("Anna", 2, 3, "Anna", "Anna", 2, 4, 5)),
        ("e2,person3,X\ne4,person4,X", (1, 2, "X", 1, 1, 2, "X", 5)),
        ("e1,person1,Anna\ne3,person1,Eva", ("Anna", 2, 3, "Anna", "Eva", 2, 4, 5)),
        ("e1,person1,Eva\ne2,person1,Anna\ne3,person1,Anna\ne4,person4,", ("Eva", 2, 3, "Anna", "Anna", 2, 4, 5)),
    ],
    ids=["spreads", "joins", "takes out", "most lines"],
)
def test_corrections_hold_on_the_result_on_its_input_and_again(episodes, table, expected):
    Path("names.csv").write_text(f"recording,label,name\n{table}\n")
    for source, target in (("in", "a"), ("linked", "b"), ("b", "c")):
        ok(LINK, f"--names names.csv {source}.rttm episodes {target}.rttm")
        assert labels(f"{target}.rttm") == persons(*expected)


@pytest.mark.parametrize(
    "text",
    [
        '\ufeffrecording,label,name\r\n"my e1","p1","Lee, Anna #2"\r\n,,\r\n',
        "My people\n\nName;Recording;Label;Note\nLee, Anna #2;my e1;p1;x",
        "my e1\tp1\t Lee,  Anna #2 \n",
        "# my people\nmy_e1 p1 Lee, Anna #2",
    ],
)
def test_a_table_as_people_save_it(text):
    Path("names").write_bytes(text.encode())
    assert [own[1:] for own in read_names(Path("names"))] == [("my_e1", "p1", "Lee, Anna #2")]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("e9,person1,A", "no recording 'e9'"),
        ("e1,person7,A", "no label 'person7'"),
        ("e1,person1,B", "earlier line"),
        ("e2,person1,Lee, Anna", "quotes"),
        ("Anna", "expected a recording"),
    ],
)
def test_a_wrong_line_is_named(episodes, line, cause):
    Path("names.csv").write_text(f"e1,person1,A\n{line}\n")
    refused(LINK, "--names names.csv linked.rttm episodes out.rttm", naming=["names.csv, line 2", cause])


def test_a_gallery_names_the_people_that_it_knows(episodes):
    write_audio("bo.wav", talk(1, 1, first_take=900))
    ok("enroll system.h5 Bo bo.wav people.h5")
    ok(LINK, "--gallery people.h5 in.rttm episodes out.rttm")
    assert labels("out.rttm") == persons(1, "Bo", 3, 1, 1, "Bo", 4, 5)


@pytest.mark.parametrize("first", ["Bo", "person2"])
def test_a_gallery_does_not_join_what_the_user_has_split(episodes, first):
    write_audio("bo.wav", talk(1, 1, first_take=900))
    ok("enroll system.h5 Bo bo.wav people.h5")
    Path("names.csv").write_text(f"e1,person2,{first}\ne3,person2,person6\n")
    ok(LINK, "--names names.csv linked.rttm episodes split.rttm")
    ok(LINK, "--gallery people.h5 split.rttm episodes out.rttm")
    assert labels("out.rttm").count("Bo") == 1


def test_a_voice_without_speech_is_a_person_of_its_own(episodes):
    with Path("in.rttm").open("a") as file:
        file.write("SPEAKER e4 1 5.1 0.2 <NA> <NA> cough <NA> <NA>\n")
    ok(LINK, "in.rttm episodes out.rttm")
    assert len(set(labels("out.rttm"))) == 6
    ok("review-speakers --system system.h5 out.rttm episodes page.html")


def test_linked_labels_become_speakers(episodes):
    ok("make-data --rttm linked.rttm --linked episodes data")
    require_kaldis_rules("data")
    assert Path("data/spk2utt").read_text().startswith("person1 person1-e1 person1-e2 person1-e3\n")
    assert "person1-e2 e2\n" in Path("data/utt2session").read_text()
    assert "link-speakers" in ok("make-data --rttm in.rttm --linked episodes other").stderr


def test_a_voices_file_starts_with_its_name_in_any_script(episodes):
    names = ["李明", "सीता", "علی\u200cپور"]
    Path("names.csv").write_text("".join(f"{line},{name}\n" for line, name in zip(FIRST_THREE, names, strict=True)))
    printed = ok(LINK, "--names names.csv linked.rttm episodes named.rttm").stdout
    assert [line.partition(":")[0] for line in printed.splitlines()[:2]] == names[:2] and names[2] in printed
    ok("make-data --rttm named.rttm --linked episodes data")
    assert [len(list(Path("data/audio").glob(f"{name}-*"))) for name in names[:2]] == [3, 2]


def test_the_linked_error_rate_counts_a_label_that_changes_its_person(episodes):
    def measured(*flags):
        return json.loads(ok("evaluate-diarization --json", *flags, "linked.rttm in.rttm").stdout)[0]

    found = measured("--linked")
    assert measured()["der"] == 0 and (found["der"], found["people"], found["found_people"]) == (0.5, 5, 2)


@pytest.fixture
def browser():
    needs(shutil.which("chromium") and shutil.which("chromedriver"), "install Chromium and its driver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for argument in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--disable-background-networking"):
        options.add_argument(argument)
    options.add_experimental_option("prefs", {"download.default_directory": str(Path.cwd())})
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def test_the_page_plays_names_joins_remembers_and_saves(episodes, browser):
    Path("split.rttm").write_text(
        Path("linked.rttm").read_text().replace("e3 1 5.500 5.000 <NA> <NA> person2", "e3 1 5.5 5 <NA> <NA> person9")
    )
    ok("review-speakers --system system.h5 split.rttm episodes page.html")
    assert Path("page.html").stat().st_mode & 0o777 == 0o600
    browser.set_window_size(360, 700)
    browser.get(Path("page.html").resolve().as_uri())
    wait, name = WebDriverWait(browser, 20), '=1+1 </script><img src=x>, "Å"'

    def find(selector):
        return browser.find_element("css selector", selector)

    def of(owner, selector):
        return find(f'[data-owner="{owner}"] {selector}')

    of("person1", ".play").send_keys(Keys.ENTER)
    wait.until(lambda _: browser.execute_script("return player.currentTime > 0 && player.duration > 3"))
    assert "person2" in find("#doubts li").text and "person9" in find("#doubts li").text
    find("#doubts .same").send_keys(Keys.ENTER)
    of("person1", ".name").send_keys(name)
    of("person5", ".other").send_keys("person3", Keys.ENTER)
    of("person4", ".other").send_keys("person3", Keys.ENTER)
    find("#undo").send_keys(Keys.ENTER)
    of("person1", "summary").send_keys(Keys.ENTER)
    wait.until(lambda _: of("person1", "li:last-child .out")).send_keys(Keys.ENTER)

    browser.refresh()
    assert of("person1", ".name").get_attribute("value") == name
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    find("#save").send_keys(Keys.ENTER)
    wait.until(lambda _: Path("names.csv").exists())
    assert not browser.get_log("browser") and not browser.find_elements("tag name", "img")
    assert "\"'=1+1" in Path("names.csv").read_text()
    ok(LINK, "--names names.csv split.rttm episodes out.rttm")
    first, joined, *others = labels("out.rttm")
    assert [first, *others] == persons(name, 3, name, 10, joined, 4, 3)


def test_a_name_can_be_removed_and_two_tabs_share_their_work(episodes, browser):
    Path("first.csv").write_text("e1,person1,Anna Lee\n")
    ok(LINK, "--names first.csv linked.rttm episodes named.rttm")
    ok("review-speakers --system system.h5 named.rttm episodes page.html")
    page, first_tab = Path("page.html").resolve().as_uri(), browser.current_window_handle

    def name_of(owner):
        return browser.find_element("css selector", f'[data-owner="{owner}"] .name')

    browser.get(page)
    browser.switch_to.new_window()
    browser.get(page)
    name_of("person2").send_keys("Bo")
    browser.switch_to.window(first_tab)
    wait = WebDriverWait(browser, 20)
    wait.until(lambda _: browser.execute_script("return nameOf('person2') === 'Bo'"))
    name_of("Anna_Lee").send_keys(Keys.END, *len("Anna Lee") * [Keys.BACKSPACE])
    browser.find_element("id", "save").send_keys(Keys.ENTER)
    wait.until(lambda _: Path("names.csv").exists())
    ok(LINK, "--names names.csv named.rttm episodes out.rttm")
    assert labels("out.rttm") == persons(6, "Bo", 3, 6, 6, "Bo", 4, 5)
