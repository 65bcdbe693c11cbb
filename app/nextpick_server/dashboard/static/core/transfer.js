// Sends and fetches whole files, which may take any time.

import { ApiError, authorization, refusal, UNREACHABLE } from "./api.js";
import { h } from "./dom.js";

const TOO_LARGE = {
  detail:
    "A proxy in front of the service refused a file of this size. The command “nextpick upload” sends it in parts.",
};

/** Unlike `fetch`, this reports how much has gone out. */
export function sendFile(method, path, body, { type, signal, onprogress }) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open(method, path);
    request.responseType = "json";
    for (const header of Object.entries({ "Content-Type": type, ...authorization() })) {
      request.setRequestHeader(...header);
    }
    request.upload.onprogress = ({ loaded, total }) => onprogress?.(loaded / total);
    request.onload = () => {
      const { status, response } = request;
      if (status < 300 && response) resolve(response);
      else reject(refusal(status, response ?? (status === 413 ? TOO_LARGE : {})));
    };
    request.onerror = () => reject(new ApiError(0, UNREACHABLE));
    request.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", () => request.abort());
    request.send(body);
  });
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A plain link would carry no key. Returns the answer's headers. */
export async function download(path, name) {
  const cutOff = () => Promise.reject(new ApiError(0, UNREACHABLE));
  const response = await fetch(path, { headers: authorization(), redirect: "error" }).catch(cutOff);
  if (!response.ok) throw refusal(response.status, await response.json().catch(() => ({})));
  save(await response.blob().catch(cutOff), name);
  return response.headers;
}
