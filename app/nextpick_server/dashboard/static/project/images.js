// Packs images into items, as `nextpick upload` does, and sends them in parts.

import { poolPath, post, send, withQuery } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { count, counted, firstFew } from "../core/format.js";
import { form } from "../core/forms.js";
import { taskOf } from "../core/tasks.js";
import { sendFile } from "../core/transfer.js";
import { card, meter, notice, toggle } from "../core/widgets.js";
import { consentToUpload } from "./consent.js";

const INLINE_BYTES = 100_000;
const INLINE_SIDE = 1024;
// Under the default limit of nginx.
const PART_BYTES = 800_000;

function dataUri(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

/** An item's `data`. A large image is shrunk, and keeps the size of its original on record. */
export async function imageData(file) {
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Error(`${file.name} is damaged, or no image that this browser can read.`);
  });
  try {
    if (file.size <= INLINE_BYTES && /^image\/(jpeg|png|gif|webp)$/.test(file.type)) {
      return { image: await dataUri(file) };
    }
    const scale = Math.min(1, INLINE_SIDE / Math.max(bitmap.width, bitmap.height));
    const [width, height] = [bitmap.width, bitmap.height].map((side) =>
      Math.max(1, Math.round(side * scale)),
    );
    const canvas = new OffscreenCanvas(width, height);
    const pen = Object.assign(canvas.getContext("2d"), { fillStyle: "white", imageSmoothingQuality: "high" });
    pen.fillRect(0, 0, width, height);
    pen.drawImage(bitmap, 0, 0, width, height);
    let small;
    for (const quality of [0.85, 0.6, 0.3]) {
      small = await canvas.convertToBlob({ type: "image/jpeg", quality });
      if (small.size <= INLINE_BYTES) break;
    }
    return { image: await dataUri(small), image_width: bitmap.width, image_height: bitmap.height };
  } finally {
    bitmap.close();
  }
}

/** Few browsers read TIFF, so the service does. */
async function anyImageData(pool, file) {
  if (!/\.tiff?$/i.test(file.name)) return imageData(file);
  const image = await dataUri(file);
  const data = await post(`${poolPath(pool.name)}/images`, { image }, { patient: true }).catch((error) => {
    if (error.status === 413) error.message = `${file.name} is too large here. Send it with nextpick upload.`;
    throw error;
  });
  return data.image_width ? data : { image: data.image };
}

const folderOf = ({ path }) => path.split("/").at(-2);

export function imagesForm(pool, { images, others }, signal, onadded) {
  const folders = [...new Set(images.map(folderOf).filter(Boolean))];
  const asLabels = toggle(`Use the folders' names as labels: ${firstFew(folders, 5)}`);
  const progress = h("div.flow.tight");

  /** Returns how many parts were sent. The paths of images that cannot be read are added to `damaged`. */
  async function sendParts(path, damaged) {
    const labelled = asLabels.control.checked;
    let [lines, parts] = ["", 0];
    for (const [index, image] of images.entries()) {
      signal.throwIfAborted();
      try {
        const data = await anyImageData(pool, image.file);
        lines += `${JSON.stringify({ id: image.path, data, label: labelled ? folderOf(image) : undefined })}\n`;
      } catch (error) {
        if ("status" in error && error.code !== "invalid_file") throw error;
        damaged.push(image.path);
      }
      const done = index + 1;
      if (lines.length > PART_BYTES || (lines && done === images.length)) {
        await sendFile("PUT", `${path}/parts/${++parts}`, lines, { type: "application/x-ndjson", signal });
        lines = "";
      }
      fill(
        progress,
        meter(done / images.length, "Sent"),
        h("p.muted", `${count(done)} of ${count(images.length)}`),
      );
    }
    return parts;
  }

  async function add() {
    const path = `${poolPath(pool.name)}/uploads/${(await post(`${poolPath(pool.name)}/uploads`)).id}`;
    const commit = (parts, query) => post(withQuery(`${path}/commit`, query), { parts }, { patient: true });
    const damaged = [];
    try {
      const parts = await sendParts(path, damaged);
      if (!parts) throw new Error("This browser can read none of the images.");
      const dryRun = (query) => commit(parts, { ...query, dry_run: true });
      const snapshot = await commit(parts, pool.counts.items ? await consentToUpload(dryRun) : {});
      if (damaged.length) {
        snapshot.warnings.push(
          `${counted(damaged.length, "image")} could not be read, such as ${damaged[0]}.`,
        );
      }
      onadded(snapshot);
    } catch (error) {
      // Parts that stay behind expire by themselves.
      send("DELETE", path).catch(() => {});
      fill(progress);
      throw error;
    }
  }

  return card(
    "Images",
    `Large ones are shrunk to ${count(INLINE_SIDE)} pixels`,
    form(
      `Add ${counted(images.length, "image")}`,
      add,
      others > 0 &&
        notice(
          "warn",
          `Left out: ${counted(others, "other file")}. To bring annotation files along, use nextpick upload.`,
        ),
      folders.length > 1 && taskOf(pool).isOneClass && asLabels,
      progress,
    ),
  );
}
