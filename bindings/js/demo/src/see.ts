import { type Detection, loadDetector } from "linnet-runtime";

import { Card, duration, find, listItem } from "./card.js";

/** A phone's photo has far more pixels than a screen or a detector can use. */
const LONGEST_SIDE = 1280;

async function show(photo: File, canvas: HTMLCanvasElement): Promise<void> {
  const bitmap = await createImageBitmap(photo).catch(() => {
    throw new Error(`${photo.name} is not a picture that this browser can read`);
  });
  const scale = Math.min(LONGEST_SIDE / Math.max(bitmap.width, bitmap.height), 1);
  canvas.width = Math.max(Math.round(scale * bitmap.width), 1);
  canvas.height = Math.max(Math.round(scale * bitmap.height), 1);
  const pen = canvas.getContext("2d")!;
  pen.imageSmoothingQuality = "high";
  pen.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  bitmap.close();
  canvas.hidden = false;
}

function captionOf({ label, score }: Detection): string {
  return `${label} ${Math.round(100 * score)}%`;
}

function draw(objects: readonly Detection[], canvas: HTMLCanvasElement): void {
  const pen = canvas.getContext("2d")!;
  const unit = canvas.width / canvas.clientWidth; // a pixel of the page, however the photo is scaled
  const line = 20 * unit;
  pen.lineWidth = 3 * unit;
  pen.font = `600 ${14 * unit}px system-ui, sans-serif`;
  pen.textBaseline = "middle";
  for (const object of objects.toReversed()) {
    const [left, top, right, bottom] = object.box;
    const caption = captionOf(object);
    const width = pen.measureText(caption).width + line / 2;
    const [x, y] = [Math.min(left, canvas.width - width), Math.max(top - line, 0)];
    pen.fillStyle = pen.strokeStyle = `hsl(${(object.id * 137) % 360} 90% 70%)`;
    pen.strokeRect(left, top, right - left, bottom - top);
    pen.fillRect(x, y, width, line);
    pen.fillStyle = "black";
    pen.fillText(caption, x + line / 4, y + line / 2);
  }
}

export function setUpSeeing(hub: string | undefined): void {
  const form = find<HTMLFormElement>("#see");
  const chooser = find<HTMLInputElement>("[name=photo]");
  const canvas = find<HTMLCanvasElement>("#photo");
  new Card(form, hub, {
    load: loadDetector,
    activity: "Looking…",
    objection: () => (chooser.files?.length ? undefined : "Choose a photo first."),
    run: async (detector, signal) => {
      find("#objects").replaceChildren();
      await show(chooser.files![0], canvas);
      const start = performance.now();
      const objects = await detector.detect(canvas, { signal });
      const time = duration(performance.now() - start);
      draw(objects, canvas);
      find("#objects").replaceChildren(...objects.map(captionOf).map(listItem));
      return `Found ${objects.length} object${objects.length === 1 ? "" : "s"} in ${time}.`;
    },
  });

  chooser.addEventListener("change", () => form.requestSubmit());
  const hover = (isOver: boolean): boolean => find("#drop").classList.toggle("over", isOver);
  form.addEventListener("dragleave", () => hover(false));
  form.addEventListener("dragover", (event) => {
    event.preventDefault();
    hover(true);
  });
  form.addEventListener("drop", (event) => {
    event.preventDefault();
    hover(false);
    if (!event.dataTransfer?.files.length) return;
    chooser.files = event.dataTransfer.files;
    form.requestSubmit();
  });
}
