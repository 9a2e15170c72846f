// Follows the server. It announces `status` after each look, and `change` when an adapter may have changed.

import { call, stream, useKey } from "./api.js";
import { field, form, tick } from "./dialogs.js";
import { coalesced, h, sleep } from "./dom.js";
import { complain } from "./toasts.js";

const POLL_MILLISECONDS = 2000;
// A server that accepts a request and never answers is as good as gone.
const TIMEOUT_MILLISECONDS = 15_000;

export const live = { status: null, online: true };
const bus = new EventTarget();
const announce = (type, detail) => bus.dispatchEvent(new CustomEvent(type, { detail }));

export function on(type, listener, signal) {
  bus.addEventListener(type, (event) => listener(event.detail), { signal });
}

export const adapterNames = () => [...new Set(["default", ...Object.keys(live.status.adapters).sort()])];
export const isStored = (name) => Object.hasOwn(live.status.adapters, name);
export const info = (name) => (isStored(name) ? live.status.adapters[name] : { version: 0, lessons: {} });
export const address = (screen, adapter) => `#${new URLSearchParams({ screen, adapter })}`;

/** Loads now, and again whenever the adapter changes. Returns a function that does so on demand. */
export function follow(adapter, signal, load) {
  const reload = coalesced(async () => {
    try {
      if (!signal.aborted) await load();
    } catch (error) {
      if (error.code !== "unreachable") complain(error); // the banner says that
    }
  }, 250);
  on("change", (name) => (name ?? adapter) === adapter && reload(), signal);
  reload();
  return reload;
}

/** For after a change that the page has made itself. */
export async function changed(adapter) {
  await look();
  announce("change", adapter);
}

const look = coalesced(async () => {
  const before = live.status;
  try {
    live.status = await call("GET", "status", { signal: AbortSignal.timeout(TIMEOUT_MILLISECONDS) });
    live.online = true;
  } catch (error) {
    if (error.code === "invalid_api_key") await askForKey();
    else live.online = false;
  }
  announce("status");
  // Not every change is an event.
  for (const name of before ? Object.keys(live.status.adapters) : []) {
    if (JSON.stringify(before.adapters[name]) !== JSON.stringify(info(name))) announce("change", name);
  }
}, 200);

function askForKey() {
  const key = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const keep = h("input", { type: "checkbox" });
  return form({
    title: "Enter the API key",
    text: "This server was started with a key. Whoever runs it can give it to you.",
    fields: [field("API key", key), tick("Remember it in this browser", keep)],
    verb: "Unlock",
    dismissable: false,
    async submit() {
      useKey(key.value.trim(), keep.checked);
      try {
        live.status = await call("GET", "status");
        live.online = true;
      } catch (error) {
        useKey(null);
        throw error.code === "invalid_api_key" ? new Error("That is not the key.") : error;
      }
    },
  });
}

/** A browser has six connections to a server, so a tab that is out of sight gives up its stream. */
async function listen() {
  const hidden = new AbortController();
  document.addEventListener("visibilitychange", () => hidden.abort(), { signal: hidden.signal });
  try {
    for await (const event of stream("GET", "v1/events", { signal: hidden.signal })) {
      announce("change", event.adapter); // the first names none, so that all that was missed is loaded
      look();
    }
  } catch {
    look();
  } finally {
    hidden.abort();
  }
}

async function whileVisible(work, pause) {
  while (true) {
    if (document.hidden)
      await new Promise((go) => document.addEventListener("visibilitychange", go, { once: true }));
    await work();
    await sleep(pause);
  }
}

export async function connect() {
  await look();
  whileVisible(look, POLL_MILLISECONDS);
  whileVisible(listen, POLL_MILLISECONDS / 2);
}
