// A command that tries a route.

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function curl({ method, path, parameters = [], requestBody, security }, example) {
  const required = (place) => parameters.filter((parameter) => parameter.in === place && parameter.required);
  const value = ({ name, schema }) => example(schema) ?? name.toUpperCase();
  const filled = required("path").reduce(
    (text, parameter) => text.replace(`{${parameter.name}}`, value(parameter)),
    path,
  );
  const url = new URL(`.${filled}`, location.href);
  for (const parameter of required("query")) url.searchParams.set(parameter.name, value(parameter));
  const json = requestBody?.content["application/json"];
  const needsKey = security && document.documentElement.dataset.keys === "required";
  const body =
    json &&
    JSON.stringify(json.example ?? example(json.schema), (_, part) => (part === undefined ? "…" : part));
  return [
    `curl ${method === "get" ? "" : `-X ${method.toUpperCase()} `}${quoted(url.href)}`,
    needsKey && '-H "Authorization: Bearer $NEXTPICK_API_KEY"',
    json && ["-H 'Content-Type: application/json'", `-d ${quoted(body)}`],
  ]
    .flat()
    .filter(Boolean)
    .join(" \\\n  ");
}
