// Plays /v1/audio/speech as it streams, and lights each word while it is heard. It plays
// /v1/audio/song likewise.

const RATE = 24000; // of the format "pcm"
const LEAD_SECONDS = 0.08; // time for the browser to schedule the first sound
const MAX_AHEAD_SECONDS = 20; // beyond this the reply is left unread, which pauses the server

const element = (id) => document.getElementById(id);
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// The ids of each form's parts, and the words for what it does.
const SPEECH = {
  start: "speak",
  stop: "stop",
  status: "status",
  doing: "Speaking",
  noun: "speech",
};
const SONG = {
  start: "sing",
  stop: "song-stop",
  status: "song-status",
  doing: "Singing",
  noun: "song",
};

const semitones = (value) =>
  `${value > 0 ? "+" : ""}${value} ${Math.abs(value) === 1 ? "semitone" : "semitones"}`;
const SLIDERS = {
  speed: (value) => `${value.toFixed(1)}×`,
  pitch: semitones,
  formant: semitones,
  transpose: semitones,
  vibrato: (value) => `${value} cents`,
};

let voices = [];
let current = null; // what is being played: its form, and its AbortController

const chosenVoice = () => voices.find(({ id }) => id === element("voice").value);
const textOf = (id) => element(id).value.replace(/\p{Surrogate}/gu, "\uFFFD");

function showStatus(form, text, isError = false) {
  element(form.status).textContent = text;
  element(form.status).classList.toggle("error", isError);
  if (isError) element(form.status).scrollIntoView({ block: "nearest" });
}

/** The reply to a request that succeeded. It throws the server's words for one that did not. */
async function request(path, options = {}) {
  const key = element("key").value.trim();
  const headers = options.body instanceof FormData ? {} : { "Content-Type": "application/json" };
  if (key) headers.Authorization = `Bearer ${key}`;
  const reply = await fetch(path, { ...options, headers });
  if (reply.ok) return reply;
  if (reply.status === 401) {
    element("unlock").hidden = false;
    element("key").focus();
    throw new Error(key ? "That is not this server's API key." : "This server needs its API key.");
  }
  const body = await reply.json().catch(() => null);
  const reason = body?.error?.message ?? `the server answered with status ${reply.status}`;
  throw new Error(`${reason[0].toUpperCase()}${reason.slice(1)}.`);
}

/** The server-sent events of a reply. */
async function* eventsOf(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const events = (rest + piece.value).split("\n\n");
    rest = events.pop();
    for (const event of events) yield JSON.parse(event.slice("data: ".length));
  }
}

/** Plays pieces of audio back to back. */
class Player {
  #context = new AudioContext({ sampleRate: RATE });
  #pieces = []; // those not yet over: when each starts, and where it lies in the speech
  #endsAt = 0; // by the context's clock
  seconds = 0; // of all that has been added

  add(base64) {
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    const samples = Float32Array.from(new Int16Array(bytes.buffer), (sample) => sample / 32768);
    const buffer = new AudioBuffer({ length: samples.length, sampleRate: RATE });
    buffer.copyToChannel(samples, 0);
    const source = new AudioBufferSourceNode(this.#context, { buffer });
    source.connect(this.#context.destination);

    // On a whole sample, or the joins would click.
    const now = this.#context.currentTime;
    const at = this.#endsAt > now ? this.#endsAt : Math.ceil((now + LEAD_SECONDS) * RATE) / RATE;
    source.start(at);
    this.#pieces.push({ at, from: this.seconds, to: this.seconds + buffer.duration });
    this.#endsAt = at + buffer.duration;
    this.seconds += buffer.duration;
  }

  /** How many seconds of the speech have been heard. */
  get position() {
    const now = this.#context.currentTime - (this.#context.outputLatency ?? 0);
    while (this.#pieces.length > 1 && this.#pieces[1].at <= now) this.#pieces.shift();
    const [piece] = this.#pieces;
    return piece ? Math.min(piece.from + now - piece.at, piece.to) : -1;
  }

  close() {
    this.#context.close();
  }
}

/** Shows a text, and turns its words into elements as their times arrive. */
class Reading {
  #characters; // code points, which is what the server counts
  #rest; // the text node after the last word
  #shown = 0; // how many characters come before that
  #coming = [];
  #lit = null;

  constructor(text) {
    this.#characters = Array.from(text);
    this.#rest = new Text(text);
    element("reading").replaceChildren(this.#rest);
    element("reading").hidden = false;
  }

  addWord({ start, text_start: from, text_end: to }) {
    if (from < this.#shown) return;
    const before = this.#characters.slice(this.#shown, from).join("");
    const span = document.createElement("span");
    span.textContent = this.#characters.slice(from, to).join("");
    this.#rest.before(before, span);
    this.#rest.deleteData(0, before.length + span.textContent.length);
    this.#shown = to;
    this.#coming.push({ start, span });
  }

  lightAt(seconds) {
    while (this.#coming.length > 0 && this.#coming[0].start <= seconds) {
      this.unlight();
      this.#lit = this.#coming.shift().span;
      this.#lit.className = "said";
      this.#lit.setAttribute("aria-current", "true");
      this.#lit.scrollIntoView({ block: "nearest" });
    }
  }

  unlight() {
    this.#lit?.removeAttribute("aria-current");
  }
}

/** Returns once all of a reply has been heard. */
async function play(reply, player, reading, signal) {
  const awaitBacklog = async (seconds) => {
    while (player.seconds - player.position > seconds) {
      await sleep(50);
      signal.throwIfAborted();
    }
  };
  for await (const event of eventsOf(reply)) {
    signal.throwIfAborted();
    if (event.type === "speech.word") reading.addWord(event);
    if (event.type === "speech.audio.delta") player.add(event.audio);
    if (event.type === "speech.audio.done") return awaitBacklog(0);
    await awaitBacklog(MAX_AHEAD_SECONDS);
  }
  throw new Error("The sound was cut short.");
}

function showFailure(form, error) {
  // That is how fetch reports a connection that failed.
  const isNetwork = error instanceof TypeError;
  showStatus(form, isNetwork ? "The connection to the server failed." : error.message, true);
}

function stop() {
  if (!current) return;
  current.control.abort();
  element(current.form.stop).disabled = true;
  showStatus(current.form, "Stopped.");
  current = null;
}

/** Posts `body` and plays the reply, in place of anything else. Only speech has a `reading`. */
async function perform(form, path, body, reading = null) {
  stop();
  const control = new AbortController();
  const { signal } = control;
  current = { form, control };
  const player = new Player();
  const timer = setInterval(() => reading?.lightAt(player.position), 20);
  element(form.stop).disabled = false;
  showStatus(form, "Waiting for the server…");
  try {
    const reply = await request(path, { method: "POST", body, signal });
    showStatus(form, `${form.doing}…`);
    await play(reply, player, reading, signal);
    reading?.lightAt(Infinity);
    showStatus(form, `Finished: ${player.seconds.toFixed(1)} seconds of ${form.noun}.`);
  } catch (error) {
    if (!signal.aborted) showFailure(form, error);
  } finally {
    clearInterval(timer);
    reading?.unlight();
    player.close();
    if (!signal.aborted) {
      element(form.stop).disabled = true;
      current = null;
    }
  }
}

function sharedFields() {
  return {
    voice: element("voice").value,
    speaker: element("speaker").value,
    formant: element("formant").valueAsNumber,
    response_format: "pcm",
    stream_format: "sse",
  };
}

function speak() {
  const text = textOf("text");
  const body = JSON.stringify({
    ...sharedFields(),
    input: text,
    speed: element("speed").valueAsNumber,
    pitch: element("pitch").valueAsNumber,
    timestamps: chosenVoice()?.timestamps ? ["word"] : [],
  });
  return perform(SPEECH, "v1/audio/speech", body, new Reading(text));
}

function sing() {
  const [file] = element("score").files;
  const fields = {
    ...sharedFields(),
    ...(file ? { file } : { notes: textOf("notes") }),
    lyrics: textOf("lyrics").trim(),
    transpose: element("transpose").value,
    vibrato: element("vibrato").value,
  };
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) body.append(name, value);
  return perform(SONG, "v1/audio/song", body);
}

/** A file takes the place of the notes. The example's lyrics would hide its own. */
function showScore() {
  const hasFile = element("score").files.length > 0;
  const lyrics = element("lyrics");
  if (hasFile && lyrics.value === lyrics.defaultValue) lyrics.value = "";
  if (!hasFile && lyrics.value === "") lyrics.value = lyrics.defaultValue;
  lyrics.placeholder = hasFile ? "The file's own, unless you type others" : "";
  lyrics.required = element("notes").required = !hasFile;
  element("notes").disabled = hasFile;
  element("remove-score").hidden = !hasFile;
}

function showSpeakers() {
  const speakers = chosenVoice()?.speakers ?? [];
  const options = speakers.map((name) => new Option(name, name));
  element("speaker").replaceChildren(new Option("Default", ""), ...options);
  element("speaker-label").hidden = speakers.length === 0;
}

async function loadVoices() {
  try {
    ({ voices } = await (await request("v1/audio/voices")).json());
    element("voice").replaceChildren(...voices.map(({ id, name }) => new Option(name, id)));
    showSpeakers();
    element("unlock").hidden = true;
    showStatus(
      SPEECH,
      voices.length > 0 ? "" : "This server has no voice. Start it with --voice to listen here.",
    );
  } catch (error) {
    showFailure(SPEECH, error);
  }
}

function onSubmit(id, action) {
  element(id).addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
  element(id).addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    element(id).requestSubmit();
  });
}

onSubmit("form", speak);
onSubmit("song", sing);
onSubmit("unlock", loadVoices);
for (const form of [SPEECH, SONG]) {
  element(form.stop).addEventListener("click", () => {
    stop();
    element(form.start).focus();
  });
}
for (const [id, describe] of Object.entries(SLIDERS)) {
  const show = () => {
    element(`${id}-shown`).textContent = describe(element(id).valueAsNumber);
  };
  element(id).addEventListener("input", show);
  show();
}
element("voice").addEventListener("change", showSpeakers);
element("score").addEventListener("change", showScore);
element("remove-score").addEventListener("click", () => {
  element("score").value = "";
  showScore();
  element("score").focus();
});
showScore();
loadVoices();
