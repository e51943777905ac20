// Plays /v1/audio/speech as it streams, and lights each word while it is heard.

const RATE = 24000; // of the format "pcm"
const LEAD_SECONDS = 0.08; // time for the browser to schedule the first sound
const MAX_AHEAD_SECONDS = 20; // beyond this the reply is left unread, which pauses the server

const element = (id) => document.getElementById(id);
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

let voices = [];
let current = null; // the AbortController of what is being spoken

const chosenVoice = () => voices.find(({ id }) => id === element("voice").value);

function showStatus(text, isError = false) {
  element("status").textContent = text;
  element("status").classList.toggle("error", isError);
}

/** The reply to a request that succeeded. It throws the server's words for one that did not. */
async function request(path, options = {}) {
  const key = element("key").value.trim();
  const headers = { "Content-Type": "application/json" };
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

/** Returns once all has been heard. */
async function play(text, player, reading, signal) {
  const body = JSON.stringify({
    input: text,
    voice: element("voice").value,
    speaker: element("speaker").value,
    speed: element("speed").valueAsNumber,
    response_format: "pcm",
    stream_format: "sse",
    timestamps: chosenVoice()?.timestamps ? ["word"] : [],
  });
  const awaitBacklog = async (seconds) => {
    while (player.seconds - player.position > seconds) {
      await sleep(50);
      signal.throwIfAborted();
    }
  };
  const reply = await request("v1/audio/speech", { method: "POST", body, signal });
  showStatus("Speaking…");
  for await (const event of eventsOf(reply)) {
    signal.throwIfAborted();
    if (event.type === "speech.word") reading.addWord(event);
    if (event.type === "speech.audio.delta") player.add(event.audio);
    if (event.type === "speech.audio.done") return awaitBacklog(0);
    await awaitBacklog(MAX_AHEAD_SECONDS);
  }
  throw new Error("The speech was cut short.");
}

function showFailure(error) {
  // That is how fetch reports a connection that failed.
  const isNetwork = error instanceof TypeError;
  showStatus(isNetwork ? "The connection to the server failed." : error.message, true);
}

async function speak() {
  current?.abort();
  const control = new AbortController();
  current = control;
  const text = element("text").value.replace(/\p{Surrogate}/gu, "\uFFFD");
  const player = new Player();
  const reading = new Reading(text);
  const timer = setInterval(() => reading.lightAt(player.position), 20);
  element("stop").disabled = false;
  showStatus("Waiting for the server…");
  try {
    await play(text, player, reading, control.signal);
    reading.lightAt(Infinity);
    showStatus(`Finished: ${player.seconds.toFixed(1)} seconds of speech.`);
  } catch (error) {
    if (!control.signal.aborted) showFailure(error);
    else if (current === control) showStatus("Stopped.");
  } finally {
    clearInterval(timer);
    reading.unlight();
    player.close();
    if (current === control) element("stop").disabled = true;
  }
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
      voices.length > 0 ? "" : "This server has no voice. Start it with --voice to listen here.",
    );
  } catch (error) {
    showFailure(error);
  }
}

function showSpeed() {
  element("speed-shown").textContent = `${element("speed").valueAsNumber.toFixed(1)}×`;
}

function onSubmit(id, action) {
  element(id).addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}

onSubmit("form", speak);
onSubmit("unlock", loadVoices);
element("stop").addEventListener("click", () => {
  current.abort();
  element("speak").focus();
});
element("voice").addEventListener("change", showSpeakers);
element("speed").addEventListener("input", showSpeed);
element("text").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) element("form").requestSubmit();
});
showSpeed();
loadVoices();
