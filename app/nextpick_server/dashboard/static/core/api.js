// Calls the public API. Paths are relative, so that the service can sit under a prefix.

import { session } from "./session.js";

const TIMEOUT_MS = 20_000;
export const UNREACHABLE = { detail: "The service cannot be reached." };

export class ApiError extends Error {
  /** `status` is 0 when no answer came. */
  constructor(status, problem) {
    super(problem.detail ?? `The service answered with status ${status}.`);
    Object.assign(this, { status, problem, code: problem.code, requestId: problem.request_id });
  }

  /** Whether the same request could succeed later. Only the service's own refusals have a code. */
  get passing() {
    return !this.code || this.status >= 500 || [401, 408, 429].includes(this.status);
  }
}

export function withQuery(path, query) {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    [value ?? []].flat().map((one) => [name, one]),
  );
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

export const authorization = (key = session.key) => (key ? { Authorization: `Bearer ${key}` } : {});

/** The error for an answer. If the service no longer takes the key, the session hears of it. */
export function refusal(status, problem, key = session.key) {
  const error = new ApiError(status, problem ?? {});
  if (status === 401 && key === session.key) {
    session.dispatchEvent(new CustomEvent("refused", { detail: error }));
  }
  return error;
}

/** A `patient` call has no time limit. */
async function call(path, { key = session.key, headers, patient, ...options }) {
  let response, body;
  try {
    response = await fetch(path, {
      ...options,
      headers: { ...headers, ...authorization(key) },
      signal: patient ? null : AbortSignal.timeout(TIMEOUT_MS),
      redirect: "error",
    });
    if (response.status === 204 && options.method === "DELETE") return null;
    // A proxy's error page is not JSON, and one that says 200 must not pass for the service's answer.
    body = response.ok ? await response.json() : await response.json().catch(() => ({}));
  } catch {
    throw new ApiError(0, UNREACHABLE);
  }
  if (response.ok) return body;
  throw refusal(response.status, body, key);
}

export const get = (path, query = {}, options = {}) => call(withQuery(path, query), options);

export function send(method, path, body, { headers, ...options } = {}) {
  const json = { "Content-Type": "application/json", ...headers };
  return call(path, { method, body: JSON.stringify(body), headers: json, ...options });
}

export const post = (...request) => send("POST", ...request);
export const patch = (...request) => send("PATCH", ...request);

export async function getAll(path, query = {}) {
  const rows = [];
  let cursor;
  do {
    const page = await get(path, { ...query, cursor });
    rows.push(...page.data);
    cursor = page.next_cursor;
  } while (cursor);
  return rows;
}

export const poolPath = (name) => `pools/${encodeURIComponent(name)}`;
