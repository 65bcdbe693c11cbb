// The API's reference, made from its OpenAPI description.

import { get } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { words } from "../core/format.js";
import { showMainNavigation } from "../core/links.js";
import { card, command, empty, failure, heading, loading } from "../core/widgets.js";
import { curl } from "./curl.js";
import { prose, schemaReader } from "./schema.js";

const main = document.querySelector("main");

function content(title, types, reader, options) {
  const json = types?.["application/json"];
  const others = Object.keys(types ?? {}).filter((type) => type !== "application/json");
  return [
    h("h3", title),
    others.length > 0 && h("p.muted", `${json ? "JSON, or " : ""}${others.join(", ")}`),
    json?.schema && reader.fields(json.schema, options),
  ];
}

/** Items need their pool. A PUT without a body makes it, and leaves one that exists as it is. */
function commands(operation, reader) {
  const fillsPool = operation.method === "post" && /\/(snapshots|uploads)$/.test(operation.path);
  const makePool = { ...operation, method: "put", path: "/pools/{pool}", requestBody: null };
  return [fillsPool && makePool, operation]
    .filter(Boolean)
    .map((one) => curl(one, reader.example))
    .join("\n");
}

function particulars(operation, reader) {
  const { description, parameters = [], requestBody, responses } = operation;
  const answers = Object.entries(responses).filter(([status]) => status < "4");
  return h(
    "div.flow.tight",
    description && prose(description),
    command(commands(operation, reader)),
    parameters.length > 0 && [
      h("h3", "Parameters"),
      h(
        "ul.fields",
        parameters.map((one) => reader.field({ ...one, note: `in the ${one.in}` })),
      ),
    ],
    requestBody && content("Body", requestBody.content, reader),
    answers.map(([status, answer]) =>
      content(`Answer: ${status}`, answer.content, reader, { marksRequired: false }),
    ),
  );
}

function route(operation, reader) {
  const { method, path, summary, operationId } = operation;
  function ontoggle({ target }) {
    if (!target.children[1]) target.append(particulars(operation, reader));
    if (target.open) history.replaceState(null, "", `#${operationId}`);
  }
  return h(
    "details.route",
    { id: operationId, ontoggle, open: location.hash === `#${operationId}` },
    h(
      "summary",
      h("span.method", { class: method }, method.toUpperCase()),
      h("code", path),
      h("span.muted.extra", words(summary.toLowerCase())),
    ),
  );
}

function reference({ info, paths, components }) {
  const reader = schemaReader(components.schemas);
  const operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ ...operation, method, path })),
  );
  const list = h("div.flow");
  function show(query) {
    const matches = ({ method, path, summary, description }) =>
      `${method} ${path} ${summary} ${description ?? ""}`.toLowerCase().includes(query);
    const groups = [
      ...Map.groupBy(operations.filter(matches), (operation) => operation.tags?.[0] ?? "other"),
    ];
    const group = ([tag, some]) =>
      card(
        words(tag),
        null,
        some.map((operation) => route(operation, reader)),
      );
    fill(list, groups.length ? groups.map(group) : h("div.card", empty("No route matches")));
  }
  show("");
  const oninput = ({ target }) => show(target.value.trim().toLowerCase());
  return [
    heading("API reference", {
      below: `${info.summary} Version ${info.version}.`,
      actions: h("a.button", { href: "openapi.json" }, "openapi.json"),
    }),
    h(
      "div.flow",
      h("input", {
        type: "search",
        placeholder: "Search the routes",
        "aria-label": "Search the routes",
        oninput,
      }),
      prose("The examples use the pool `tickets`. The one for `POST /pools/{pool}/snapshots` makes and fills it."),
      list,
      card(
        "Errors",
        null,
        prose(
          "Every refusal is `application/problem+json`, and changes nothing. After a 429 or 503, wait for `Retry-After`.",
        ),
        reader.fields(components.schemas.Problem, { marksRequired: false }),
      ),
    ),
  ];
}

async function start() {
  fill(main, loading());
  const description = await get("openapi.json").catch(
    (error) => void fill(main, h("div.card", failure(error, start))),
  );
  if (!description) return;
  fill(main, reference(description));
  main.querySelector("details[open]")?.scrollIntoView();
}

showMainNavigation("API", { page: "./" });
start();
