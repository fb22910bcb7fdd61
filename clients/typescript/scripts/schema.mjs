// Writes src/schema.ts from the OpenAPI document on stdin. With --check, only compares.
import { readFileSync, writeFileSync } from "node:fs";
import { json } from "node:stream/consumers";
import openapiTS, { astToString } from "openapi-typescript";

const TARGET = new URL("../src/schema.ts", import.meta.url);
const { openapi, info, paths, components } = await json(process.stdin);

/** The schemas that `value` refers to, directly or through others. */
function reachable(value, found = {}) {
  for (const [, name] of JSON.stringify(value).matchAll(/"#\/components\/schemas\/([^"]+)"/g)) {
    if (!(name in found)) reachable((found[name] = components.schemas[name]), found);
  }
  return found;
}

/** Of several shapes the first, which is in twotier's own message format. */
function typeOf(payload) {
  const schema = payload?.content["application/json"]?.schema;
  const name = (schema?.anyOf?.[0] ?? schema)?.$ref?.split("/").at(-1);
  return name ? `components["schemas"]["${name}"]` : "never";
}

const routes = Object.entries(paths).flatMap(([path, operations]) =>
  Object.entries(operations).map(
    ([method, { requestBody, responses }]) =>
      `    "${method.toUpperCase()} ${path}": ` +
      `{ body: ${typeOf(requestBody)}; reply: ${typeOf(responses[200])} };`,
  ),
);
const schemas = reachable([paths, components.responses]);
const types = await openapiTS(
  { openapi, info, components: { schemas } },
  { defaultNonNullable: false, alphabetize: true },
);
const source = [
  "// Generated from the server's OpenAPI document by `make schema`. Do not edit.",
  "export interface Routes {",
  ...routes.sort(),
  "}",
  astToString(types),
].join("\n");

if (!process.argv.includes("--check")) {
  writeFileSync(TARGET, source);
} else if (readFileSync(TARGET, "utf8") !== source) {
  console.error(
    "src/schema.ts differs from the server's API. Run: make -C clients/typescript schema",
  );
  process.exitCode = 1;
}
