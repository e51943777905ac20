// What the page's three forms share: loading a model, stopping, and telling how it went.
import {
  type Backend,
  LinnetError,
  type Loaded,
  type LoadOptions,
  type Progress,
} from "linnet-runtime";

const TIERS: Record<Backend, string> = {
  webnn: "WebNN",
  webgpu: "WebGPU",
  wasm: "WebAssembly",
  js: "JavaScript",
};

export function find<Found extends Element>(
  selector: string,
  within: ParentNode = document,
): Found {
  return within.querySelector<Found>(selector)!;
}

export function duration(milliseconds: number): string {
  return milliseconds < 1000
    ? `${milliseconds.toFixed(0)} ms`
    : `${(milliseconds / 1000).toFixed(1)} s`;
}

export function listItem(text: string): HTMLLIElement {
  return Object.assign(document.createElement("li"), { textContent: text });
}

export interface Task<Model> {
  readonly load: (name: string, options: LoadOptions) => Promise<Model>;
  /** What is shown while it runs. */
  readonly activity: string;
  /** Gives the timings, as a sentence. */
  readonly run: (model: Model, signal: AbortSignal) => Promise<string>;
  /** Why it cannot start, if it cannot. */
  readonly objection?: () => string | undefined;
}

export class Card<Model extends Loaded> {
  private model: Model | undefined;
  private loadedAs = "";
  private controller: AbortController | undefined;

  constructor(
    readonly form: HTMLFormElement,
    private readonly hub: string | undefined,
    private readonly task: Task<Model>,
  ) {
    form.append(find<HTMLTemplateElement>("#report").content.cloneNode(true));
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      void this.start();
    });
    form.addEventListener("keydown", (event) => {
      if (event.key === "Escape") this.controller?.abort();
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
    });
    this.field("stop").addEventListener("click", () => this.controller?.abort());
  }

  field(name: string): HTMLInputElement {
    return this.form.elements.namedItem(name) as HTMLInputElement;
  }

  /** A new start takes the place of one that is under way. */
  private async start(): Promise<void> {
    const objection = this.task.objection?.();
    if (objection) return this.say(objection, true);
    this.controller?.abort();
    const controller = (this.controller = new AbortController());
    this.field("stop").disabled = false;
    let outcome: [text: string, isError: boolean];
    try {
      const model = await this.load(controller.signal);
      this.say(this.task.activity);
      outcome = [await this.task.run(model, controller.signal), false];
    } catch (error) {
      const isStopped = error instanceof LinnetError && error.code === "cancelled";
      outcome = isStopped ? ["Stopped.", false] : [`Failed: ${(error as Error).message}.`, true];
      if (!isStopped) this.loadedAs = ""; // its GPU may be lost
    }
    if (this.controller !== controller) return;
    this.say(...outcome);
    // A disabled button would drop the keyboard's focus.
    if (document.activeElement === this.field("stop")) this.field("start").focus();
    this.field("stop").disabled = true;
  }

  private async load(signal: AbortSignal): Promise<Model> {
    const name = this.field("model").value.trim();
    const backend = find<HTMLSelectElement>("#tier").value as LoadOptions["backend"];
    const wanted = JSON.stringify([backend, name]);
    if (this.model && this.loadedAs === wanted) return this.model;
    this.model?.dispose();
    this.model = undefined;
    find<HTMLElement>("details", this.form).hidden = true;
    this.say(`Loading ${name}…`);
    const bar = find<HTMLProgressElement>("progress", this.form);
    const onProgress = ({ loadedBytes, totalBytes = Infinity }: Progress): void => {
      bar.hidden = loadedBytes >= totalBytes;
      bar.value = loadedBytes / (totalBytes || 1);
    };
    try {
      this.model = await this.task.load(name, { backend, hub: this.hub, signal, onProgress });
    } finally {
      bar.hidden = true;
    }
    this.loadedAs = wanted;
    this.describe(this.model);
    return this.model;
  }

  private describe({ backend, device, threads, fallbacks, downloadMs, compileMs }: Model): void {
    const where =
      backend === "wasm" ? `${device}, ${threads} thread${threads > 1 ? "s" : ""}` : device;
    find("summary", this.form).textContent = `On ${TIERS[backend]} (${where})`;
    find("details ul", this.form).replaceChildren(
      listItem(`Fetched in ${duration(downloadMs)}, and compiled in ${duration(compileMs)}.`),
      ...fallbacks.map((tier) => listItem(`Not on ${TIERS[tier.backend]}: ${tier.reason}.`)),
    );
    find<HTMLElement>("details", this.form).hidden = false;
  }

  private say(text: string, isError = false): void {
    const status = find(".status", this.form);
    status.textContent = text;
    status.classList.toggle("error", isError);
  }
}
