// Starts Swagger UI. The page that FastAPI writes for it has an inline script, which the policy forbids.

const description = await (await fetch("openapi.json")).json();

// It fills a parameter in only from the parameter's own example, and pydantic puts examples in the schema.
for (const operation of Object.values(description.paths).flatMap(Object.values)) {
  for (const parameter of operation.parameters ?? []) parameter.example ??= parameter.schema.examples?.[0];
}

SwaggerUIBundle({
  domNode: document.querySelector("main"),
  // A proxy may serve the service under a prefix.
  spec: { ...description, servers: [{ url: new URL(".", location.href).href.slice(0, -1) }] },
  deepLinking: true,
  defaultModelsExpandDepth: 0,
  // By default it offers the description to a validator on the internet.
  validatorUrl: null,
});
