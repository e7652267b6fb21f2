"use strict";
// A voice is one label in one recording. A person is the voices that have one owner, which is at first their label.
// Users' text enters the page only through textContent and value, so it always stays text.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const voices = data.voices;
const firstNames = new Map(data.names);
const storageKey = `spkrec-review-${data.id}`;
const SHOWN_CLIPS = 3; // of a person
const SHOWN_DOUBTS = 3; // at a time, so that the people are not far below

const numberOf = (label) => Number(/^person(\d+)$/.exec(label)?.[1] ?? 0);
const highestOf = (labels) => labels.reduce((most, label) => Math.max(most, numberOf(label)), 0);
const firstHighest = highestOf(voices.map((voice) => voice.label));
// A label such as Anna_Lee is itself a name. If the user removes that name, the person gets a number in its place.
const namedLabels = [...firstNames.keys()].filter((label) => !numberOf(label));
const spareLabels = new Map(namedLabels.map((label, place) => [label, `person${firstHighest + place + 1}`]));

// All the user's work: each voice's owner, each owner's name, and the doubts that have an answer.
const newWork = () => ({ owners: voices.map((voice) => voice.label), names: data.names, answered: [] });
let work = JSON.parse(localStorage.getItem(storageKey)) ?? newWork();
const earlierWork = [];

const nameOf = (owner) => work.names.find(([key]) => key === owner)?.[1] ?? "";
const titleOf = (owner) => nameOf(owner) || spareLabels.get(owner) || owner;
const withName = (owner, name) => [...work.names.filter(([key]) => key !== owner), [owner, name]];
const secondsOf = (rows) => rows.reduce((sum, row) => sum + voices[row].seconds, 0);
const counted = (count, one, many) => `${count} ${count === 1 ? one : many}`;
const say = (text) => (byId("status").textContent = text);

function duration(seconds) {
  return seconds < 100 ? `${Math.round(seconds)} s` : `${Math.round(seconds / 60)} min`;
}

// Pairs of an owner and the rows of their voices. Whoever speaks most comes first, and so does their longest voice.
function people() {
  const rows = new Map(work.owners.map((owner) => [owner, []]));
  work.owners.forEach((owner, row) => rows.get(owner).push(row));
  rows.forEach((own) => own.sort((a, b) => voices[b].seconds - voices[a].seconds));
  return [...rows].sort(([, a], [, b]) => secondsOf(b) - secondsOf(a));
}

// Changing the work

function keep(changes) {
  work = { ...work, ...changes };
  localStorage.setItem(storageKey, JSON.stringify(work));
}

// The page may be open twice. Without this, each tab would overwrite the other's work.
window.onstorage = (event) => {
  if (event.key !== storageKey) return;
  work = JSON.parse(event.newValue) ?? newWork();
  earlierWork.length = 0;
  show();
};

function change(changes, message) {
  earlierWork.push(work);
  keep(changes);
  show();
  say(message);
}

function joined(owner, other) {
  const owners = work.owners.map((own) => (own === other ? owner : own));
  return { owners, names: withName(owner, nameOf(owner) || nameOf(other)) };
}

function takenOut(row) {
  const highest = Math.max(highestOf(work.owners), firstHighest + spareLabels.size);
  return { owners: work.owners.map((owner, own) => (own === row ? `person${highest + 1}` : owner)) };
}

// Playing

const player = new Audio();
let pressed = null;

function stop() {
  player.pause();
  pressed?.setAttribute("aria-pressed", false);
  pressed = null;
}
player.onended = stop;

function playButton(clip, row) {
  const button = document.createElement("button");
  button.className = "play";
  button.textContent = "▶ Play";
  button.title = data.recordings[voices[row].recording];
  button.setAttribute("aria-pressed", false);
  button.onclick = () => {
    const wasPlaying = pressed === button;
    stop();
    if (wasPlaying) return;
    pressed = button;
    button.setAttribute("aria-pressed", true);
    player.src = `data:audio/mpeg;base64,${clip}`;
    player.play().catch(() => {}); // another clip was chosen before this one started
  };
  return button;
}

// The first clip of each voice comes before the second of any.
function playButtons(rows) {
  const clips = rows.flatMap((row) => voices[row].clips.map((clip, place) => ({ clip, place, row })));
  clips.sort((a, b) => a.place - b.place);
  return clips.slice(0, SHOWN_CLIPS).map(({ clip, row }) => playButton(clip, row));
}

// Showing

function fromTemplate(id) {
  const element = byId(id).content.firstElementChild.cloneNode(true);
  return [element, (selector) => element.querySelector(selector)];
}

// The bars of a voice, where its recording is number `place` of `count` on the timeline.
function bars(row, place, count) {
  return voices[row].spans.map(([start, end]) => `M${(place + start) / count} 0H${(place + end) / count}V1H${(place + start) / count}Z`).join("");
}

function voiceItem(row, isAlone) {
  const [item, find] = fromTemplate("voice");
  const recording = data.recordings[voices[row].recording];
  find(".clips").append(...playButtons([row]));
  find(".facts").textContent = `${recording}, ${duration(voices[row].seconds)}`;
  find("path").setAttribute("d", bars(row, 0, 1));
  find(".out").disabled = isAlone;
  find(".out").onclick = () => {
    const owner = work.owners[row];
    change(takenOut(row), `The voice in ${recording} is now a person of its own.`);
    cardOf(owner).querySelector("details").open = true;
    cardOf(owner).querySelector("summary").focus();
  };
  return item;
}

const cardOf = (owner) => [...byId("people").children].find((card) => card.dataset.owner === owner);

function personCard([owner, rows]) {
  const [card, find] = fromTemplate("person");
  const recordings = new Set(rows.map((row) => voices[row].recording));
  card.dataset.owner = owner;
  find(".facts").textContent = `${owner}, ${duration(secondsOf(rows))} in ${counted(recordings.size, "recording", "recordings")}`;
  find("path").setAttribute("d", rows.map((row) => bars(row, voices[row].recording, data.recordings.length)).join(""));
  find(".clips").append(...playButtons(rows));
  find("details").ontoggle = () => find("ul").replaceChildren(...rows.map((row) => voiceItem(row, rows.length === 1)));

  const name = find(".name");
  name.value = nameOf(owner);
  name.setAttribute("aria-label", `The name of ${owner}`);
  name.oninput = () => {
    earlierWork.push(work);
    keep({ names: withName(owner, name.value.trim()) });
    showNames();
    const twin = work.owners.find((other) => other !== owner && titleOf(other) === titleOf(owner));
    say(twin ? `${twin} has this name too, so the two will be one person.` : "");
  };

  find(".join").onsubmit = (event) => {
    event.preventDefault();
    const typed = find(".other").value.trim();
    const other = work.owners.find((own) => own !== owner && [own, nameOf(own)].includes(typed));
    if (other === undefined) return say(`Nobody else is called ${typed}. Choose from the list.`);
    change(joined(other, owner), `${titleOf(owner)} is now part of ${titleOf(other)}.`);
    cardOf(other).querySelector(".name").focus();
  };
  return card;
}

function doubtCard(number) {
  const [card, find] = fromTemplate("doubt");
  const { first, second } = data.doubts[number];
  const areJoined = work.owners[first] === work.owners[second];
  find(".question").textContent = areJoined ? "These are linked. Are they one person?" : "These are apart. Are they one person?";
  for (const [selector, row] of [[".first", first], [".second", second]]) {
    find(selector).append(...playButtons([row]).slice(0, 1), `${titleOf(work.owners[row])} in ${data.recordings[voices[row].recording]}`);
  }
  const answer = (changes, message) => {
    change({ ...changes, answered: [...work.answered, number] }, message);
    (byId("doubts").querySelector("button") ?? byId("people").querySelector("input")).focus();
  };
  find(".same").onclick = () => answer(joined(work.owners[first], work.owners[second]), "They are one person.");
  find(".different").onclick = () => answer(areJoined ? takenOut(second) : {}, "They are two people.");
  return card;
}

// All that shows names, apart from the fields in which they are typed.
function showNames() {
  const open = [...data.doubts.keys()].filter((number) => !work.answered.includes(number));
  byId("doubts").replaceChildren(...open.slice(0, SHOWN_DOUBTS).map(doubtCard));
  byId("doubts-note").textContent = open.length ? `${open.length} left. The one with the most speech at stake comes first.` : "None is left.";
  byId("everybody").replaceChildren(...[...new Set(work.owners)].map((owner) => new Option(titleOf(owner))));
  byId("undo").disabled = !earlierWork.length;
}

function show() {
  stop();
  const everybody = people();
  byId("people").replaceChildren(...everybody.map(personCard));
  showNames();
  say(`${counted(everybody.length, "person", "people")} in ${counted(data.recordings.length, "recording", "recordings")}.`);
}

// Saving

// The apostrophe keeps a spreadsheet from taking the cell for a formula. spkrec removes it again.
const cell = (text) => `"${text.replace(/^[-+=@']/, "'$&").replaceAll('"', '""')}"`;

// It has a line for each voice of every label that has changed.
function table() {
  const isChanged = (voice, row) => titleOf(work.owners[row]) !== (firstNames.get(voice.label) ?? voice.label);
  const labels = new Set(voices.flatMap((voice, row) => (isChanged(voice, row) ? [voice.label, work.owners[row]] : [])));
  const lines = voices.flatMap((voice, row) =>
    labels.has(voice.label) ? [[data.recordings[voice.recording], voice.label, titleOf(work.owners[row])].map(cell).join(",")] : [],
  );
  return ["\ufeffrecording,label,name", ...lines, ""].join("\r\n");
}

byId("save").onclick = () => {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([table()], { type: "text/csv" }));
  link.download = "names.csv";
  link.click();
  say("names.csv is among your downloads.");
};

byId("undo").onclick = () => {
  keep(earlierWork.pop());
  show();
};

byId("forget").onclick = () => {
  change(newWork(), "Your work is removed from this browser. Undo brings it back.");
  localStorage.removeItem(storageKey);
};

show();
