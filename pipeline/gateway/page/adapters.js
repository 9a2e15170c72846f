// The adapters screen: create, copy, delete, and each one's settings.

import { conversationOf } from "./chat/conversation.js";
import { call, routeOf } from "./lib/api.js";
import { field, form } from "./lib/dialogs.js";
import { h, reconcile } from "./lib/dom.js";
import { icon } from "./lib/icons.js";
import { adapterNames, address, changed, info, isStored, live, on } from "./lib/live.js";
import { button, details, heading } from "./lib/parts.js";
import { complain } from "./lib/toasts.js";
import { count } from "./lib/words.js";

const SHOWN = 50;
const SEARCH_FROM = 7;
const SETTINGS = {
  learn_from_turns: ["Learn from conversation", "When off, it learns only what you add."],
  notes: ["Use notes", "When off, it answers from weights alone."],
};

function askForName({ suggestion = "", make, ...dialog }) {
  const name = h("input", {
    value: suggestion,
    required: true,
    maxlength: 64,
    autocapitalize: "off",
    spellcheck: "false",
  });
  return form({
    ...dialog,
    fields: field("Name", name),
    async submit() {
      const chosen = name.value.trim();
      if (!/^[\p{L}\p{N}_][\p{L}\p{N}_.:@+-]*$/u.test(chosen))
        throw new Error("A name has letters, digits and ._:@+- and no spaces.");
      if (adapterNames().includes(chosen)) throw new Error(`There is already an adapter called ${chosen}.`);
      await make(chosen);
      conversationOf(chosen).clear(); // of a namesake that was deleted elsewhere
      await changed(chosen);
      location.hash = address("adapters", chosen);
    },
  });
}

function create() {
  return askForName({
    title: "New adapter",
    text: "It starts as the base model, with an empty memory.",
    verb: "Create",
    make: (name) => call("PATCH", routeOf(name), { body: { learn_from_turns: null } }),
  });
}

function copy(source) {
  return askForName({
    title: `Copy ${source}`,
    text: "The copy knows all that this one does, and then goes its own way.",
    verb: "Copy",
    suggestion: `${source.slice(0, 59)}-copy`,
    make: (to) => call("POST", routeOf(source, "/copy"), { body: { to } }),
  });
}

function remove(name) {
  return form({
    title: `Delete ${name}?`,
    text: "Its lessons, its versions and its conversation are erased. This cannot be undone.",
    verb: "Delete",
    danger: true,
    async submit() {
      await call("DELETE", routeOf(name));
      Object.assign(conversationOf(name), { system: "" }).clear();
      await changed(name);
    },
  });
}

function setting(adapter, name, checked) {
  async function onchange({ target }) {
    try {
      await call("PATCH", routeOf(adapter), { body: { [name]: target.checked } });
      await changed(adapter);
    } catch (error) {
      target.checked = !target.checked;
      complain(error);
    }
  }
  const [label, meaning] = SETTINGS[name];
  return h(
    "label.setting",
    {},
    h("span", {}, label, h("small", {}, meaning)),
    h("input", { type: "checkbox", role: "switch", checked, onchange }),
  );
}

function card({ name, chosen, stored, version, lessons, settings }) {
  const tool = (label, picture, work) =>
    button(`${label} ${name}`, () => work(name), { look: "quiet square", picture, disabled: !stored });
  return h(
    "li.card.adapter",
    { "aria-label": name },
    h(
      "header",
      {},
      h(
        "div.body",
        {},
        h("h2", { dir: "auto" }, name),
        details(count(lessons, "lesson"), version ? `version ${version}` : "as the base model"),
      ),
      chosen
        ? h("span.pill.good", {}, "Chosen")
        : button("Choose", () => (location.hash = address("adapters", name))),
      h("div.tools", {}, tool("Copy", "copy", copy), tool("Delete", "remove", remove)),
    ),
    Object.entries(settings).map(([key, checked]) => setting(name, key, checked)),
  );
}

export function adapters(chosen, signal) {
  const search = h("input", {
    type: "search",
    placeholder: "Find an adapter",
    "aria-label": "Find an adapter",
    oninput: update,
  });
  const [finder, list, rest] = [h("label.search", {}, icon("search"), search), h("ul.pair"), h("p.muted")];

  function describe(name) {
    const { version, lessons, learn_from_turns, notes } = info(name);
    const { config } = live.status;
    const settings = {
      learn_from_turns: learn_from_turns ?? config.learning.from_turns,
      notes: notes ?? true,
    };
    return {
      name,
      chosen: name === chosen,
      stored: isStored(name),
      version,
      lessons: lessons.learned ?? 0,
      settings,
    };
  }

  function update() {
    const found = adapterNames().filter((name) =>
      name.toLowerCase().includes(search.value.trim().toLowerCase()),
    );
    // The chosen one, which may just have been made, must not fall off the end of a long list.
    if (found.indexOf(chosen) >= SHOWN) found.unshift(...found.splice(found.indexOf(chosen), 1));
    finder.hidden = adapterNames().length < SEARCH_FROM && !search.value;
    reconcile(list, found.slice(0, SHOWN).map(describe), ({ name }) => name, card);
    rest.textContent =
      found.length > SHOWN
        ? `And ${count(found.length - SHOWN, "other")}. Find one by its name.`
        : found.length
          ? ""
          : "No adapter has that name.";
  }

  on("status", update, signal);
  update();
  const add = button("New adapter", create, { look: "primary", picture: "add" });
  return h(
    "section.screen",
    {},
    h(
      "div.page",
      {},
      heading("Adapters", "Each is a memory of its own, on the same model.", add),
      finder,
      list,
      rest,
    ),
  );
}
