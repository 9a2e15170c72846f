// Pieces that several screens share.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { complain, toast } from "./toasts.js";
import { stage } from "./words.js";

const STEPS = ["pending", "learned", "studied"];

/** While its work goes on it ignores clicks, and it reports what goes wrong. `square` shows only the icon. */
export function button(label, work, { look = "", picture, ...attributes } = {}) {
  async function onclick() {
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    try {
      await work();
    } catch (error) {
      complain(error);
    } finally {
      element.ariaBusy = null;
    }
  }
  const square = look.includes("square");
  const named = { title: label, "aria-label": label };
  const element = h(
    "button",
    { type: "button", class: look, onclick, ...(picture && named), ...attributes },
    picture && icon(picture),
    !square && h("span", {}, label),
  );
  return element;
}

export function copyButton(label, text) {
  async function copy() {
    if (!navigator.clipboard)
      throw new Error("this browser copies only on localhost or HTTPS: select the text instead");
    await navigator.clipboard.writeText(text());
    toast("Copied.");
  }
  return button(label, copy, { look: "quiet square", picture: "copy" });
}

export function heading(title, text, ...buttons) {
  return h(
    "header.heading",
    {},
    h("div", {}, h("h1", {}, title), h("p", {}, text)),
    h("div.buttons", {}, buttons),
  );
}

export function empty(picture, title, text, ...more) {
  return h("div.empty", {}, icon(picture), h("h2", {}, title), h("p", {}, text), more);
}

export function when(seconds) {
  const date = new Date(seconds * 1000);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  const style = { year, month: "short", day: "numeric", hour: "numeric", minute: "2-digit" };
  return h("time", { datetime: date.toISOString() }, date.toLocaleString(undefined, style));
}

/** A line of small facts. */
export function details(...facts) {
  return h(
    "div.details",
    {},
    facts.filter(Boolean).map((fact) => h("span", {}, fact)),
  );
}

export function stagePill(lesson) {
  const { id, name, tone, meaning } = stage(lesson);
  const reached = STEPS.indexOf(id);
  const steps = lesson.statement ? STEPS : STEPS.slice(0, -1); // only statements are studied
  const pips =
    reached >= 0 &&
    h(
      "span.pips",
      {},
      steps.map((_, step) => h("i", { class: step <= reached && "on" })),
    );
  return h("span.pill", { class: tone, title: meaning }, pips, name);
}
