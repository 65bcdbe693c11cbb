// Reads the JSON Schemas of an OpenAPI description.

import { h } from "../core/dom.js";

const LIMITS = {
  minimum: "≥",
  exclusiveMinimum: ">",
  maximum: "≤",
  exclusiveMaximum: "<",
  maxLength: "length ≤",
  maxItems: "items ≤",
  pattern: "matches",
};

export function schemaReader(schemas) {
  const resolved = ({ $ref, ...own }) => ({ ...($ref && schemas[$ref.split("/").at(-1)]), ...own });
  const variants = (schema) =>
    (resolved(schema).anyOf ?? resolved(schema).oneOf)?.flatMap(variants) ?? [resolved(schema)];

  function typeName(schema) {
    const one = ({ type, items, format, enum: values, const: only }) => {
      if (values || only !== undefined)
        return (values ?? [only]).map((value) => JSON.stringify(value)).join(" | ");
      return type === "array" ? `list of ${typeName(items ?? {})}` : (format ?? type ?? "any");
    };
    return [...new Set(variants(schema).map(one))].join(" | ");
  }

  /** The objects with named fields that a value may be or hold. */
  function objectsIn(schema) {
    return variants(schema).flatMap((one) => {
      const inner = one.items ?? one.additionalProperties;
      return one.properties ? [one] : inner instanceof Object ? objectsIn(inner) : [];
    });
  }

  function rules(schema) {
    const limits = variants(schema).flatMap((one) =>
      Object.entries(LIMITS)
        .filter(([name]) => name in one)
        .map(([name, sign]) => `${sign} ${one[name]}`),
    );
    return [schema.default != null && `default ${JSON.stringify(schema.default)}`, ...limits]
      .filter(Boolean)
      .join(", ");
  }

  function field({ name, schema, required, description = schema.description, note }) {
    // Filled when opened, since a schema may hold itself.
    const inner = (object) =>
      h(
        "details",
        { ontoggle: ({ target }) => target.children[1] ?? target.append(fields(object)) },
        h("summary", `Fields of ${object.title}`),
      );
    return h(
      "li",
      h(
        "div",
        h("code", name),
        h("span.muted", typeName(schema)),
        note && h("span.muted", note),
        required && h("span.required", "required"),
      ),
      description && prose(description),
      rules(schema) && h("small.muted", rules(schema)),
      objectsIn(schema).map(inner),
    );
  }

  function fields(schema, { marksRequired = true } = {}) {
    const own = ({ properties, required = [] }) =>
      Object.entries(properties).map(([name, inner]) =>
        field({ name, schema: inner, required: marksRequired && required.includes(name) }),
      );
    return h("ul.fields", objectsIn(schema).flatMap(own));
  }

  /** The schema's own example, or else the least value that fits it. */
  function example(schema) {
    const [one] = variants(schema);
    const given = resolved(schema).examples?.[0] ?? one.examples?.[0] ?? one.default ?? one.enum?.[0];
    if (given !== undefined) return given;
    if (one.properties)
      return Object.fromEntries((one.required ?? []).map((name) => [name, example(one.properties[name])]));
    if (one.type === "array") return [example(one.items ?? {})];
    return { integer: one.minimum ?? 1, number: one.minimum ?? 1, boolean: true, object: {} }[one.type];
  }

  return { field, fields, example };
}

/** Text in which `this` is code. */
export const prose = (text) =>
  h(
    "p",
    text.split("`").map((part, index) => (index % 2 ? h("code", part) : part)),
  );
