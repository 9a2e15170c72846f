// The chat screen.

import { field, form, textarea } from "../lib/dialogs.js";
import { fill, h, redraw } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { follow, info, live, on } from "../lib/live.js";
import { button, empty } from "../lib/parts.js";
import { conversationOf } from "./conversation.js";
import { turnView } from "./turn.js";

// They are only begun, so that a click teaches nothing that is not true.
const OPENERS = ["My name is ", "I live in ", "I work as "];

function editSystemPrompt(conversation) {
  const text = textarea(conversation.system, {
    rows: 6,
    placeholder: "You sort support tickets. Answer with one label.",
  });
  return form({
    title: "System prompt",
    text: "It comes before every message to this adapter from this browser. Feedback is learned for the prompt that it was given under.",
    fields: field("Instructions", text),
    verb: "Save",
    wide: true,
    submit() {
      conversation.system = text.value.trim();
      conversation.save();
    },
  });
}

function startAnew(conversation) {
  return form({
    title: "Start a new conversation?",
    text: "These messages are cleared for good. What it learned from them stays in its memory.",
    verb: "Start anew",
    confirm: h("button.primary", { autofocus: true }, "Start anew"),
    submit: () => conversation.clear(),
  });
}

function composer(conversation, onSend) {
  const input = textarea(conversation.draft, {
    rows: 1,
    "aria-label": "Message",
    placeholder: "Tell it something, or ask",
  });
  const go = h("button.primary.square");
  function fit() {
    conversation.draft = input.value;
    input.style.height = "auto";
    input.style.height = `${input.scrollHeight}px`;
  }
  function send() {
    const text = input.value.trim();
    if (!text || conversation.busy) return;
    input.value = "";
    fit();
    conversation.say(text);
    onSend();
  }
  function onsubmit(event) {
    event.preventDefault();
    if (conversation.busy) conversation.stop();
    else send();
    input.focus();
  }
  input.oninput = fit;
  input.onkeydown = (event) => {
    if (event.key === "Escape") conversation.stop();
    // Safari ends an input method's composition before its Enter, which then has only this code.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
    event.preventDefault();
    send();
  };
  function update() {
    const label = conversation.busy ? "Stop" : "Send";
    if (go.title !== label)
      fill(Object.assign(go, { title: label, ariaLabel: label }), icon(label.toLowerCase()));
  }
  return { element: h("form.composer", { onsubmit }, input, go), input, fit, update };
}

function welcome(remembers, begin) {
  const openers = h(
    "div.buttons",
    {},
    OPENERS.map((text) => button(`${text.trim()}…`, () => begin(text))),
  );
  return remembers
    ? empty(
        "chat",
        "Ask what you have told it",
        "This is a new conversation, so whatever it knows of you comes from its memory.",
      )
    : empty(
        "chat",
        "Tell it something about you",
        "It learns in seconds. Then start a new conversation, and ask.",
        openers,
      );
}

export function chat(adapter, signal) {
  const conversation = conversationOf(adapter);
  const views = new Map();
  const [greeting, turns, hint] = [h("div"), h("div"), h("p.aside.hint")];
  const column = h("div.column", {}, greeting, turns);
  // It follows a reply only while the reader is at the end.
  let [atEnd, lastTop] = [true, 0];
  function onscroll() {
    const near = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    [atEnd, lastTop] = [near || (atEnd && log.scrollTop >= lastTop), log.scrollTop];
  }
  const log = h("div.log", { onscroll }, column);
  const box = composer(conversation, () => (atEnd = true));
  const system = button("System prompt", () => editSystemPrompt(conversation), {
    look: "quiet",
    picture: "prompt",
  });
  const anew = button("New conversation", async () => (await startAnew(conversation)) && box.input.focus(), {
    look: "quiet",
    picture: "add",
  });

  function begin(text) {
    box.input.value = text;
    box.input.focus();
  }

  function update() {
    for (const [turn, [element]] of views) {
      if (!conversation.turns.includes(turn) && views.delete(turn)) element.remove();
    }
    for (const turn of conversation.turns) {
      if (!views.has(turn)) turns.append(views.set(turn, turnView(conversation, turn)).get(turn)[0]);
      views.get(turn)[1]();
    }
    const { lessons, learn_from_turns } = info(adapter);
    redraw(greeting, !views.size && { remembers: Boolean(lessons.learned) }, (state) =>
      welcome(state.remembers, begin),
    );
    hint.textContent =
      (learn_from_turns ?? live.status.config.learning.from_turns)
        ? "It learns what you tell it, and it can be wrong."
        : "This adapter does not learn from conversation. Change that under Adapters.";
    system.classList.toggle("set", Boolean(conversation.system));
    anew.disabled = !views.size;
    box.update();
  }

  const growth = new ResizeObserver(() => atEnd && views.size && (log.scrollTop = log.scrollHeight));
  for (const element of [column, log]) growth.observe(element);
  signal.addEventListener("abort", () => growth.disconnect());
  conversation.addEventListener("change", update, { signal });
  on("status", update, signal);
  follow(adapter, signal, () => conversation.refresh());
  update();
  queueMicrotask(() => {
    box.fit();
    if (matchMedia("(pointer: fine)").matches && document.activeElement.tagName !== "SELECT")
      box.input.focus();
  });
  const top = h("header.top", {}, h("h1", {}, "Chat"), system, anew);
  return h("section.chat", {}, top, log, h("div.column.foot", {}, box.element, hint));
}
