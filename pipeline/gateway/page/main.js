// The frame: which adapter and screen the address names, and the state of the server.

import { adapters } from "./adapters.js";
import { chat } from "./chat/screen.js";
import { history } from "./history.js";
import { learning } from "./learning.js";
import { fill, h, reconcile } from "./lib/dom.js";
import { icon } from "./lib/icons.js";
import { adapterNames, address, connect, info, live, on } from "./lib/live.js";
import { recall, remember } from "./lib/storage.js";
import { count } from "./lib/words.js";
import { memory } from "./memory/screen.js";

// Each is called with the adapter, and a signal that aborts when it is left. It returns its element.
const SCREENS = { chat, memory, history, learning, adapters };
const THEMES = ["system", "light", "dark"];

const byId = (id) => document.getElementById(id);
const titled = (name) => name[0].toUpperCase() + name.slice(1);
let shown = null;

function route() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const screen = Object.hasOwn(SCREENS, asked.get("screen")) ? asked.get("screen") : "chat";
  const wanted = asked.get("adapter") ?? recall("adapter");
  const adapter = adapterNames().includes(wanted) ? wanted : "default";
  const { home } = live.status;
  if (shown?.screen === screen && shown.adapter === adapter && shown.home === home) return;
  shown?.leave.abort();
  shown = { screen, adapter, home, leave: new AbortController() };
  remember("adapter", adapter);
  document.title = `${titled(screen)} · ${adapter} · afterturn`;
  for (const link of byId("screens").children) {
    link.href = address(link.dataset.screen, adapter);
    link.ariaCurrent = link.dataset.screen === screen ? "page" : null;
  }
  fill(byId("screen"), SCREENS[screen](adapter, shown.leave.signal));
}

function showStatus() {
  byId("offline").hidden = live.online;
  if (!live.status) return;
  route();
  const { model, active, training } = live.status;
  reconcile(byId("adapter"), adapterNames(), String, (name) => h("option", {}, name));
  byId("adapter").value = shown.adapter;
  const waiting = info(shown.adapter).lessons.pending;
  const [tone, words] = !live.online
    ? ["bad", "Not connected"]
    : !active
      ? ["busy", "Restarting the model"]
      : training
        ? ["busy", waiting ? `Learning ${count(waiting, "lesson")}` : "Learning"]
        : ["good", "Ready"];
  Object.assign(byId("state"), { className: `dot ${tone}`, textContent: words });
  Object.assign(byId("model"), { title: model, textContent: model.split("/").at(-1) });
}

function setTheme(theme) {
  remember("theme", theme);
  document.documentElement.dataset.theme = theme;
  const button = byId("theme");
  button.title = button.ariaLabel = `Theme: ${theme}`;
  button.onclick = () => setTheme(THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length]);
  fill(button, icon(theme));
}

setTheme(THEMES.find((theme) => theme === recall("theme")) ?? "system");
fill(
  byId("screens"),
  Object.keys(SCREENS).map((name) => h("a", { "data-screen": name }, icon(name), titled(name))),
);
byId("adapter").onchange = (event) => (location.hash = address(shown.screen, event.target.value));
addEventListener("hashchange", showStatus);
// A file that misses its target must not take the page's place.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
on("status", showStatus);
connect();
