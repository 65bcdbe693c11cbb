// A sample of the pool in two dimensions.

import { legend, spreadColour } from "../charts/frame.js";
import { scatter } from "../charts/scatter.js";
import { get, poolPath } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { count } from "../core/format.js";
import { choice } from "../core/forms.js";
import { itemView } from "../core/item.js";
import { inWords } from "../core/label.js";
import { itemsLink } from "../core/links.js";
import { button, card, empty, emptyCard, failure } from "../core/widgets.js";
import { computed, freshness, poolFrame, watchComputed } from "./frame.js";

const STATES = {
  unlabelled: { name: "Unlabelled", look: "faint", paint: "var(--muted)" },
  labelled: { name: "Labelled", look: "solid", paint: "var(--series-0)" },
  picked: { name: "Just picked", look: "ringed", paint: "var(--series-1)" },
};
const NO_CLASS = "var(--muted)";
const LINGER_MS = 120;
const NEARBY = 0.05;

const regionLink = (name, corners) =>
  itemsLink(name, { region: corners.map((share) => Math.min(1, Math.max(0, share)).toFixed(4)).join() });

const classOf = (point) => (typeof point.label === "string" ? point.label : point.prediction);

function description(point, data, brief = true) {
  const { id, state, rank, reason, label, prediction, text } = point;
  return [
    h("strong", state === "picked" && rank ? `Pick ${count(rank)}` : STATES[state].name),
    reason && h("div", reason),
    itemView(data ?? (text && { text }), { brief }),
    label != null && h("div", "Label: ", h("bdi", inWords(label))),
    prediction && h("div", "The model's guess: ", h("bdi", prediction)),
    h("code", id),
  ];
}

const itemData = async (name, id) => (await get(`${poolPath(name)}/items`, { id })).data[0]?.data;

/** The whole of one item. It stands outside the map, so that a new map leaves it alone. */
function reader(name) {
  const element = h("div.reader", { "aria-live": "polite" });
  let latest;
  async function open(point) {
    latest = point;
    const content = await itemData(name, point.id).then(
      (data) => description(point, data, false),
      (error) => failure(error, () => open(point)),
    );
    if (latest !== point) return;
    const close = button("Close", () => fill(element));
    const around = [-NEARBY, NEARBY].flatMap((step) => [point.x + step, point.y + step]);
    const nearby = h("div", h("a", { href: regionLink(name, around) }, "List the items around it"));
    fill(element, card("Item", close, h("div.flow.tight", content, nearby))).scrollIntoView({
      block: "nearest",
    });
  }
  return { element, open };
}

/** The map has no images and only the start of a text, so the data follows once the pointer rests on it. */
function describer(name) {
  const fetched = new Map();
  let timer;
  return (point, update) => {
    clearTimeout(timer);
    async function fetchData() {
      const data = await itemData(name, point.id).catch(() => undefined);
      if (data !== undefined) fetched.set(point.id, data);
      const content = h("div", description(point, data));
      content.querySelector("img")?.addEventListener("load", () => update(content));
      update(content);
    }
    if (!fetched.has(point.id)) timer = setTimeout(fetchData, LINGER_MS);
    return h("div", description(point, fetched.get(point.id)));
  };
}

function drawMap({ points, items }, view) {
  if (!points.length) return emptyCard("Nothing to map", "The pool has no items.");
  const classes = [...new Set(points.map(classOf).filter(Boolean))].sort();
  const paints = new Map(classes.map((name, index) => [name, spreadColour(index)]));
  const [plot, picksList] = [h("div.flow.tight"), h("ol.picks.scrolls")];

  function draw() {
    const byClass = view.colouring === "class" && classes.length > 0;
    const layers = Object.entries(STATES).map(([state, { look, paint }]) =>
      points
        .filter((point) => point.state === state)
        .map((point) => ({
          ...point,
          look,
          paint: byClass ? (paints.get(classOf(point)) ?? NO_CLASS) : paint,
        })),
    );
    const tour = layers.at(-1).toSorted((a, b) => a.rank - b.rank);
    const label = "Map of the pool. The arrow keys go through the picks, and Enter opens one.";
    const chart = scatter({ ...view, label, points: layers.flat(), tour });
    const key = Object.values(STATES).map(({ name, look, paint }, index) => [
      `${name} (${count(layers[index].length)})`,
      byClass ? NO_CLASS : paint,
      look,
    ]);
    fill(
      plot,
      chart,
      legend(key),
      byClass && h("div.scrolls.class-key", { tabindex: 0 }, legend([...paints])),
    );
    const entry = (point) => {
      const show = () => chart.activate(point);
      const text = [
        h("span.muted", count(point.rank)),
        h("span", h("bdi", point.text ?? point.id), h("small.muted", point.reason)),
      ];
      const onclick = () => {
        show();
        view.open(point);
      };
      // Not on entering: opening an item scrolls the page, and with it this list under a pointer that rests.
      return h("li", button(text, onclick, { onpointermove: show, onfocus: show, "data-key": point.id }));
    };
    fill(picksList, tour.length ? tour.map(entry) : h("li", empty("No picks", "The live ranking is empty.")));
  }

  function recolour(colouring) {
    view.colouring = colouring;
    draw();
  }

  draw();
  const options = [
    ["state", "State"],
    ["class", "Class, or the model's guess"],
  ];
  return h(
    "div.wide-narrow",
    card(
      "Map",
      "Similar items lie close together. Click one to read it, or drag around some to list them",
      h(
        "div.flow.tight",
        classes.length > 0 && choice("Colour by", options, view.colouring, recolour),
        plot,
        points.length < items &&
          h(
            "small.muted",
            `It shows ${count(points.length)} of ${count(items)} items, with extra labelled and picked ones.`,
          ),
      ),
    ),
    card("Just picked", "Best first", picksList),
  );
}

export function mapPage({ signal, name }) {
  const source = watchComputed(signal, name, "map");
  const { element, open } = reader(name);
  const enclose = (corners) => (location.hash = regionLink(name, corners));
  const view = { signal, enclose, colouring: "state", describe: describer(name), open, place: {} };
  const map = computed(source, "map", (result) => drawMap(result, view));
  return [poolFrame(name, "Map"), map, element, freshness(source)];
}
