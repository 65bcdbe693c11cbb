// The editor for boxes. A class that is chosen is for the boxes to come, unless a box is waiting for one: it was
// drawn with no class at hand, or has just been selected.

import { boxMark, canvas, colourOf, extentOf, place } from "../core/annotations.js";
import { fill, h, say } from "../core/dom.js";
import { counted, joined } from "../core/format.js";
import { button } from "../core/widgets.js";
import { keepsFocus } from "./keys.js";
import { classPicker } from "./picker.js";
import { area, between, covers, cropped, moved, resized, rounded } from "./rectangles.js";

const HANDLES = ["n", "e", "s", "w", "nw", "ne", "se", "sw"];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const DECIMALS = { fraction: 4, percent: 2 };
const ZOOMS = [1, 2, 4, 8];
/** A pointer that moves less, on the screen, has clicked. */
const DRAG_PIXELS = { mouse: 4, pen: 4, touch: 9 };
const STEPS_ACROSS = 200;

export function boxEditor({ stage, pool, change, refuse }) {
  const picker = classPicker(pool(), chooseClass, { colours: true });
  const status = h("p.selection", { role: "status" });
  const [removeButton, clearButton] = [button("Remove", remove), button("Remove all", () => change([]))];
  const zoomButton = button("", () => setZoom(ZOOMS[(ZOOMS.indexOf(zoom) + 1) % ZOOMS.length]));
  let [data, surface, boxes, proposed] = [null, null, [], []];
  let [selected, waiting, atHand, drag, zoom] = [undefined, false, undefined, null, 1];

  const image = () => surface?.isConnected && surface.querySelector("img");
  const extent = () => (image() && image().naturalWidth ? extentOf(pool(), data, image()) : null);
  const onlyClass = () =>
    picker.classes().length === 1 && !pool().open_classes ? picker.classes()[0] : undefined;
  const nextClass = () => (picker.classes().includes(atHand) || pool().open_classes ? atHand : onlyClass());
  const tidy = (box) => ({ ...rounded(box, DECIMALS[pool().box_unit] ?? 0), label: box.label });
  const look = (box) => ({
    colour: colourOf(picker.classes(), box.label),
    state: joined(" ", proposed.includes(box) && "proposed", box === selected && "selected"),
  });

  /** Puts `box` in the place of `old`, or adds it. */
  function put(box, old, options) {
    if (!area(tidy(box))) return select(old);
    selected = tidy(box);
    if (!old) waiting = box.label === undefined;
    change(old ? boxes.map((one) => (one === old ? selected : one)) : [...boxes, selected], options);
  }

  function chooseClass(label) {
    const isForBox = selected && waiting;
    waiting = false;
    if (isForBox) return put({ ...selected, label }, selected);
    atHand = label;
    select(undefined);
  }

  /** Selects a box at the user's wish, so that the next class is for it. */
  function pick(box) {
    waiting = true;
    select(box);
  }

  function putDown() {
    atHand = undefined;
    select(undefined);
  }

  function remove() {
    if (selected) change(boxes.filter((box) => box !== selected));
  }

  function boxElements() {
    if (!extent()) return [];
    const handles = () => HANDLES.map((sides) => h("i.handle", { "data-sides": sides }));
    return boxes.map((box) => {
      const element = boxMark(box, extent(), look);
      if (box === selected) element.append(...handles());
      return element;
    });
  }

  function select(box) {
    selected = box;
    if (surface) fill(surface.querySelector(".overlay"), boxElements());
    const isForBox = selected && waiting;
    const chosen = isForBox ? selected.label : nextClass();
    const which = isForBox ? `Box ${boxes.indexOf(selected) + 1} of ${boxes.length}` : "The next box";
    say(
      status,
      surface ? `${which}: ${chosen ?? (isForBox ? "choose its class" : "drag on the image")}` : "",
    );
    [removeButton.disabled, clearButton.disabled] = [!selected, !boxes.length];
    picker.reset({ chosen: new Set([chosen]) });
  }

  /** The middle of the view stays where it is. */
  function setZoom(next) {
    const centre = (scrolled, visible) => ((scrolled + visible / 2) * next) / zoom - visible / 2;
    const target = [centre(stage.scrollLeft, stage.clientWidth), centre(stage.scrollTop, stage.clientHeight)];
    stage.style.setProperty("--zoom", (zoom = next));
    stage.scrollTo(...target);
    say(zoomButton, `Zoom ${zoom}×`);
    reveal();
  }

  const reveal = () =>
    surface?.querySelector(".box.selected")?.scrollIntoView({ block: "nearest", inline: "nearest" });

  function pointOf({ clientX, clientY }) {
    const { left, top, width, height } = surface.getBoundingClientRect();
    return {
      x: ((clientX - left) / width) * extent().width,
      y: ((clientY - top) / height) * extent().height,
    };
  }

  function onPointerDown(event) {
    // A second finger scrolls or pinches.
    if (!event.isPrimary) return cancelDrag();
    if (event.button || !extent() || !surface.contains(event.target)) return;
    const [from, { sides }] = [pointOf(event), event.target.dataset];
    const old = selected && (sides || covers(selected, from)) ? selected : undefined;
    drag = { from, sides, old, x: event.clientX, y: event.clientY, element: null };
    stage.setPointerCapture(event.pointerId);
  }

  function dragged(event) {
    const [{ from, sides, old }, to] = [drag, pointOf(event)];
    const by = { x: to.x - from.x, y: to.y - from.y };
    if (!old) return { ...between(from, to, extent()), label: nextClass() };
    return sides ? resized(old, sides, by, extent()) : moved(old, by, extent());
  }

  function onPointerMove(event) {
    if (!drag || !event.isPrimary) return;
    const distance = Math.hypot(event.clientX - drag.x, event.clientY - drag.y);
    if (!drag.element && distance < DRAG_PIXELS[event.pointerType]) return;
    const layer = surface.querySelector(".overlay");
    drag.element ??= drag.old
      ? layer.querySelector(".box.selected")
      : layer.appendChild(boxMark(dragged(event), extent(), look));
    place(drag.element, dragged(event), extent());
  }

  function onPointerUp(event) {
    if (!drag) return;
    const [{ from, old, element }, box] = [drag, dragged(event)];
    drag = null;
    if (element) return put(box, old);
    // The smallest first, and a further click reaches the one behind it.
    const under = boxes.filter((one) => covers(one, from)).sort((a, b) => area(a) - area(b));
    pick(under[under.indexOf(selected) + 1]);
  }

  function cancelDrag() {
    if (!drag) return;
    drag = null;
    select(selected);
  }

  function nudge({ key, shiftKey, repeat }) {
    const least = 10 ** -(DECIMALS[pool().box_unit] ?? 0);
    const step = (side) => Math.max(least, extent()[side] / STEPS_ACROSS / zoom);
    const by = { x: ARROWS[key][0] * step("width"), y: ARROWS[key][1] * step("height") };
    const box = shiftKey ? resized(selected, "se", by, extent()) : moved(selected, by, extent());
    put(box, selected, { continues: repeat });
  }

  function press(event) {
    const { key, shiftKey } = event;
    if (!extent()) return false;
    if (key in ARROWS && selected) nudge(event);
    else if (key === " ")
      pick(boxes.at(selected ? (boxes.indexOf(selected) + (shiftKey ? -1 : 1)) % boxes.length : 0));
    else if (key === "Delete" || key === "Backspace") remove();
    else if (key === "Escape" && drag) cancelDrag();
    else if (key === "Escape" && selected) select(undefined);
    else if (key === "Escape" && atHand !== undefined) putDown();
    else if (key === "+") {
      const { width, height } = extent();
      put({ x: 0.4 * width, y: 0.4 * height, width: 0.2 * width, height: 0.2 * height, label: nextClass() });
    } else return false;
    reveal();
    return true;
  }

  stage.addEventListener("pointerdown", onPointerDown);
  stage.addEventListener("pointermove", onPointerMove);
  stage.addEventListener("pointerup", onPointerUp);
  stage.addEventListener("pointercancel", cancelDrag);
  setZoom(1);
  const tools = h("div.tools", keepsFocus(h("div.actions", removeButton, clearButton, zoomButton)));
  return {
    picker,
    side: h("div.with-tools", picker.element, status, tools),
    blank: [],
    onItem: true,
    saveText: (label) => `Save ${counted(label.length, "box")}`,
    keys: () => [
      ...picker.keys("class"),
      [["+"], "new box"],
      [["Space"], "next box"],
      [["←", "→", "↑", "↓"], "move"],
      [["Shift"], "resize"],
      [["Del"], "remove"],
      [["Enter"], "save"],
    ],
    frame(picture) {
      const element = canvas(picture, () => (element === surface ? boxElements() : []));
      return element;
    },
    open(item, view) {
      [data, surface, selected, drag] = [item?.data, view?.querySelector(".canvas"), undefined, null];
      setZoom(1);
    },
    rename: (names) => (atHand = names.get(atHand) ?? atHand),
    press,
    draw(label, guess) {
      [boxes, proposed, drag] = [label, guess?.label ?? [], null];
      select(boxes.includes(selected) ? selected : undefined);
    },
    read() {
      if (!image()) return refuse("This item has no image to mark. Skip it.");
      if (!extent()) return refuse("The image is still loading.");
      if (!pool().box_unit && proposed.length && proposed.every((box) => box.width <= 1 && box.height <= 1)) {
        return refuse(
          "The model's boxes are not in pixels. The pool's owner must say which unit they are in.",
        );
      }
      const nameless = boxes.find((box) => box.label === undefined);
      if (nameless) pick(nameless);
      if (nameless) return refuse("The selected box has no class yet.");
      // A model's boxes may reach beyond the image.
      const inside = (box) => (pool().box_unit ? cropped(box, extent()) : box);
      const plain = ({ x, y, width, height, label }) => ({ x, y, width, height, label });
      return boxes.map(inside).filter(area).map(plain);
    },
  };
}
