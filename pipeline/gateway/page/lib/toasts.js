// Short messages that go away by themselves.

import { h } from "./dom.js";
import { sentence } from "./words.js";

export function toast(text, { tone = "", action } = {}) {
  const all = document.getElementById("toasts");
  const element = h(
    `div.toast`,
    { class: tone, onclick: () => element.remove() },
    h("span", {}, text),
    action,
  );
  for (const other of all.children) if (other.textContent === element.textContent) other.remove();
  all.append(element);
  setTimeout(() => element.remove(), tone || action ? 9000 : 4000);
}

export function complain(error) {
  if (error.name !== "AbortError") toast(sentence(error.message), { tone: "bad" });
}

/** For screen readers only. */
export function speak(text) {
  document.getElementById("spoken").textContent = text;
}
