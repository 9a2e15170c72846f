// Forms and questions, in the browser's own modal dialog, which holds the focus and gives it back.

import { h } from "./dom.js";
import { sentence } from "./words.js";

let made = 0;

export const field = (label, control) => h("label.field", {}, h("span", {}, label), control);
export const tick = (label, box) => h("label.tick", {}, box, h("span", {}, label));
export const textarea = (text, attributes) => h("textarea", { rows: 3, dir: "auto", ...attributes }, text);

/** Stays open, with the error, while `submit` fails. Resolves to whether it was submitted. */
export function form({ title, text, fields, verb, submit, danger, wide, dismissable = true, confirm }) {
  const id = `dialog-${++made}`;
  const problem = h("p.problem", { role: "alert", hidden: true });
  const cancel = h("button", { type: "button", autofocus: danger, onclick: () => dialog.close() }, "Cancel");
  confirm ??= h("button", { class: danger ? "danger" : "primary" }, verb);
  let done = false;

  async function onsubmit(event) {
    event.preventDefault();
    if (confirm.ariaBusy === "true") return;
    confirm.ariaBusy = "true";
    try {
      await submit();
      done = true;
      dialog.close();
    } catch (error) {
      Object.assign(problem, { hidden: false, textContent: sentence(error.message) });
    } finally {
      confirm.ariaBusy = null;
    }
  }

  const body = h(
    "form",
    {
      onsubmit,
      onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && confirm.click(),
    },
    h("h2", { id }, title),
    text && h("p.muted", {}, text),
    fields,
    problem,
    h("div.buttons", {}, dismissable && cancel, confirm),
  );
  const dialog = h("dialog", { class: wide && "wide", "aria-labelledby": id }, body);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      if (!done && !dismissable) return dialog.showModal();
      dialog.remove();
      resolve(done);
    };
  });
}
