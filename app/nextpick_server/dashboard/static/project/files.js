// Takes a file, images or a folder from the user.

import { fill, h } from "../core/dom.js";
import { counted } from "../core/format.js";
import { button } from "../core/widgets.js";

const IMAGE = /\.(jpe?g|png|webp|gif|bmp|avif|tiff?)$/i;
const HIDDEN = /(^|\/)(\.|__MACOSX|Thumbs\.db$|desktop\.ini$)/i;

async function filesUnder(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [{ file, path: entry.fullPath.slice(1) }];
  }
  const [reader, found] = [entry.createReader(), []];
  const next = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
  for (let some = await next(); some.length; some = await next()) {
    found.push(...(await Promise.all(some.map(filesUnder))).flat());
  }
  return found;
}

const listed = (files) => [...files].map((file) => ({ file, path: file.webkitRelativePath || file.name }));

async function dropped({ items, files }) {
  const entries = [...items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  return entries.some((entry) => entry.isDirectory)
    ? (await Promise.all(entries.map(filesUnder))).flat()
    : listed(files);
}

/** `{name, file}`, or `{name, images, others}`, where an image's path is that inside its folder. */
function sourceOf(all) {
  const found = all.filter(({ path }) => !HIDDEN.test(path));
  const images = found.filter(({ path }) => IMAGE.test(path));
  if (!images.length) {
    if (found.length === 1) return { name: found[0].file.name, file: found[0].file };
    throw new Error(found.length ? "Choose one file at a time, or images." : "There is no file in that.");
  }
  const [top] = images[0].path.split("/");
  const inFolder = images.every(({ path }) => path.startsWith(`${top}/`));
  return {
    name: inFolder ? top : "images",
    images: images
      .map(({ file, path }) => ({ file, path: inFolder ? path.slice(top.length + 1) : path }))
      .sort((a, b) => a.path.localeCompare(b.path, "en", { numeric: true })),
    others: found.length - images.length,
  };
}

export function dropZone(onchosen, first) {
  const [title, refusal] = [h("strong", "Drop a file or images here"), h("p.refusal", { role: "alert" })];
  function name(source) {
    fill(title, source.images ? counted(source.images.length, "image") : source.name);
    zone.classList.add("filled");
  }
  async function take(found) {
    try {
      const source = sourceOf(await found);
      fill(refusal);
      name(source);
      onchosen(source);
    } catch (error) {
      fill(refusal, error.message);
    }
  }
  function onchange({ target }) {
    if (target.files.length) take(listed(target.files));
    // So that the same file can be chosen again once it has been mended.
    target.value = "";
  }
  const chooser = (label, kind) =>
    h("input", { type: "file", [kind]: true, hidden: true, "aria-label": label, onchange });
  const [files, folder] = [chooser("File or images", "multiple"), chooser("Folder", "webkitdirectory")];
  const hover = (over) => (event) => {
    event.preventDefault();
    zone.classList.toggle("over", over);
    if (event.type === "drop") take(dropped(event.dataTransfer));
  };
  const zone = h(
    "div.drop",
    { ondragover: hover(true), ondragleave: hover(false), ondrop: hover(false) },
    title,
    h("p.muted", "CSV, Excel, JSON Lines, Parquet, text, a labelling tool's export, or a folder of images"),
    h(
      "div.actions",
      button("Choose files", () => files.click()),
      button("Choose a folder", () => folder.click()),
    ),
    refusal,
    files,
    folder,
  );
  if (first) name(first);
  return zone;
}
