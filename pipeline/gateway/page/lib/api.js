// The server's public routes. Paths are relative, so the page also works under a proxy's prefix.

import { h } from "./dom.js";
import { recall, remember } from "./storage.js";

let key = recall("key", "sessionStorage") ?? recall("key");

export class ServerError extends Error {
  /** `code` is the server's, or `unreachable`. */
  constructor(message, code) {
    super(message);
    this.code = code;
  }
}

const unreachable = () => new ServerError("afterturn is not answering. Is it still running?", "unreachable");

export function useKey(given, keep) {
  key = given;
  remember("key", key, "sessionStorage");
  remember("key", keep ? key : null);
}

export const routeOf = (adapter, rest = "") => `v1/adapters/${encodeURIComponent(adapter)}${rest}`;

async function send(method, route, { body, query = {}, signal } = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().map((each) => [name, each]),
  );
  const search = String(new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")));
  // A header holds bytes, and the server compares the key's UTF-8.
  const headers = key
    ? { authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}` }
    : {};
  const options = { method, headers, signal, cache: "no-store" };
  const response = await fetch(search ? `${route}?${search}` : route, {
    ...options,
    body: body instanceof Blob ? body : JSON.stringify(body),
  }).catch(rethrow(signal));
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw error ? new ServerError(error.message, error.code) : unreachable();
}

const rethrow = (signal) => () => {
  throw signal?.aborted ? signal.reason : unreachable();
};

export async function call(method, route, options) {
  return (await send(method, route, options)).json().catch(rethrow(options?.signal));
}

/** Server-sent events. EventSource can neither post nor send a key. */
export async function* stream(method, route, options) {
  const reader = (await send(method, route, options)).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (true) {
    const { value, done } = await reader.read().catch(rethrow(options?.signal));
    if (done) throw unreachable();
    const events = (rest + value).split("\n\n");
    rest = events.pop();
    for (const data of events.map((event) => event.slice("data: ".length))) {
      if (data === "[DONE]") return;
      const event = JSON.parse(data);
      if (event.error) throw new ServerError(event.error.message, event.error.code);
      yield event;
    }
  }
}

export async function download(route, name) {
  const href = URL.createObjectURL(await (await send("GET", route)).blob().catch(rethrow()));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export async function lessonsOf(adapter, query) {
  return (await call("GET", routeOf(adapter, "/lessons"), { query })).lessons;
}

/** Those whose `field` is one of `values`, in requests whose addresses stay short. */
export async function lessonsBy(adapter, field, values) {
  const [distinct, found] = [[...new Set(values)], []];
  while (distinct.length) found.push(...(await lessonsOf(adapter, { [field]: distinct.splice(0, 100) })));
  return found;
}
