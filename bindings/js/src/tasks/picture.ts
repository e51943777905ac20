import { LinnetError, messageOf } from "../errors.js";
import { type RawTensor, toBytes } from "../raw-tensor.js";

/** Rows of grey, RGB or RGBA bytes, as in an ImageData. */
export interface Pixels {
  readonly width: number;
  readonly height: number;
  readonly data: Uint8Array | Uint8ClampedArray;
}

/** Pixels; or in a browser a file, an <img>, a <canvas>, a <video> or an ImageBitmap. */
export type Picture = Pixels | ImageBitmapSource;

async function decode(picture: ImageBitmapSource): Promise<Pixels> {
  if (!("createImageBitmap" in globalThis)) {
    throw new LinnetError(
      "not-implemented",
      "Node decodes no pictures; give {width, height, data}",
    );
  }
  try {
    // The levels as they are stored, which is what the command line and PyTorch read.
    const bitmap = await createImageBitmap(picture, { colorSpaceConversion: "none" });
    const { width, height } = bitmap;
    const canvas = new OffscreenCanvas(width, height).getContext("2d", {
      willReadFrequently: true,
    })!;
    canvas.drawImage(bitmap, 0, 0);
    bitmap.close();
    return canvas.getImageData(0, 0, width, height);
  } catch (error) {
    const name = (picture as Partial<File> | undefined)?.name || "the picture";
    throw new LinnetError("invalid-argument", `cannot read ${name}: ${messageOf(error)}`);
  }
}

export async function pixelsOf(picture: Picture): Promise<RawTensor> {
  const isDecoded = (picture as Partial<Pixels> | undefined)?.data !== undefined;
  const { width, height, data } = isDecoded ? (picture as Pixels) : await decode(picture as Blob);
  const channels = data.length / (width * height);
  const isBytes = data instanceof Uint8Array || data instanceof Uint8ClampedArray;
  const isSize = [width, height].every((side) => Number.isInteger(side) && side > 0);
  if (!isBytes || !isSize || ![1, 3, 4].includes(channels)) {
    const problem = `a picture of ${width} by ${height} needs 1, 3 or 4 bytes for each pixel`;
    throw new LinnetError("invalid-argument", problem);
  }
  const bytes = new Uint8Array(data); // the caller may reuse its own before this is posted
  return toBytes({ dtype: "uint8", shape: [height, width, channels], data: bytes });
}
