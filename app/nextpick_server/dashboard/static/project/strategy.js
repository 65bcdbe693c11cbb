// Chooses a strategy and its parameters, from the schemas that the service gives.

import { get, getAll, poolPath, post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { words } from "../core/format.js";
import { disclosure, field, form, numberIn, numberInput, plainOptions, select } from "../core/forms.js";
import { jobLink } from "../core/links.js";
import { loaded } from "../core/live.js";
import { card } from "../core/widgets.js";
import { poolFrame } from "../pools/frame.js";

/** A control, and a function that reads it. Empty is null, which leaves the default. */
function parameter(schema, value) {
  const own = { ...schema, ...schema.anyOf?.find(({ type }) => type !== "null") };
  const placeholder = String(schema.default ?? "");
  const values = own.enum ?? (own.type === "boolean" && [true, false]);
  if (values) {
    const usual = ["", placeholder ? `Default (${placeholder})` : "Default"];
    const list = select([usual, ...plainOptions(values.map(String))], String(value ?? ""));
    return [list, () => values.find((one) => `${one}` === list.value) ?? null];
  }
  if (own.type === "number" || own.type === "integer") {
    const step = own.type === "integer" ? 1 : "any";
    const input = numberInput(value, { placeholder, step, min: own.minimum, max: own.maximum });
    return [input, () => numberIn(input)];
  }
  const isList = own.type === "array";
  const input = h("input", { value, placeholder, pattern: isList && " *\\d+( *, *\\d+)* *" });
  return [input, () => (!input.value ? null : isList ? input.value.split(",").map(Number) : input.value)];
}

export function strategyEditor(pool, strategies) {
  const able = strategies.filter(({ tasks }) => tasks.includes(pool.task));
  const [summary, fields] = [h("p.muted"), h("div.fields")];
  const list = select(plainOptions(able.map(({ name }) => name)), pool.strategy, { onchange: draw });
  let readers;
  function draw() {
    const strategy = able.find(({ name }) => name === list.value);
    const given = list.value === pool.strategy ? pool.params : {};
    fill(fields);
    readers = Object.entries(strategy.params.properties ?? {}).map(([name, schema]) => {
      const [control, read] = parameter(schema, given[name]);
      fields.append(field(words(name), control, schema.description?.replaceAll("`", "")));
      // A job's parameters are laid over the pool's, so an emptied one must name its default.
      return () => [name, read() ?? (name in given ? schema.default : undefined)];
    });
    fill(summary, strategy.summary.replaceAll("`", ""));
  }
  draw();
  return {
    element: h(
      "div.flow.tight",
      h("div.fields", field("Strategy", list)),
      summary,
      disclosure("Parameters", fields),
    ),
    value: () => ({ strategy: list.value, params: Object.fromEntries(readers.map((read) => read())) }),
  };
}

export const withStrategies = (name) => () => Promise.all([get(poolPath(name)), getAll("strategies")]);

function jobForm([pool, strategies]) {
  const strategy = strategyEditor(pool, strategies);
  const size = numberInput(pool.batch_size, { min: 1, step: 1, required: true });
  const seed = numberInput(null, { min: 0, step: 1, placeholder: "Random" });
  async function run() {
    const job = { pool: pool.name, ...strategy.value(), batch_size: numberIn(size), seed: numberIn(seed) };
    location.hash = jobLink((await post("jobs", job)).id);
  }
  const sizes = h("div.fields", field("Items to pick", size), field("Seed", seed));
  const hint = "Its picks become the queue. The pool's settings stay as they are";
  return h("div.narrow", card("Rank the pool once", hint, form("Run the job", run, strategy.element, sizes)));
}

export const rankPage = ({ name }) => [poolFrame(name), loaded(withStrategies(name), jobForm)];
