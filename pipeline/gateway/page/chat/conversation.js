// One adapter's conversation. It goes on while another screen is shown, and this browser keeps it.
//
// A turn has `said`, a `reply`, and perhaps the `base` model's; `heard` is when the server took it.
// It names lessons only by id, so that what is shown of them is always the server's word.

import { lessonsBy, lessonsOf, stream } from "../lib/api.js";
import { live } from "../lib/live.js";
import { recall, remember } from "../lib/storage.js";
import { complain, speak } from "../lib/toasts.js";
import { isErased, isTakenBack } from "../lib/words.js";

const KEPT_TURNS = 200;
// A completion's time is in whole seconds.
const CLOCK_SECONDS = 2;
const open = new Map();

// Another home may be served at this address next, and its lessons have the same ids.
const nameOf = (adapter) => `conversation:${live.status.home}:${adapter}`;

export function conversationOf(adapter) {
  if (!open.has(nameOf(adapter))) open.set(nameOf(adapter), new Conversation(adapter));
  return open.get(nameOf(adapter));
}

const named = (turn) => [...turn.taught, ...turn.recalled.map((each) => each.lesson)];

class Conversation extends EventTarget {
  lessons = new Map();
  draft = "";
  #name;
  #writing = null;

  constructor(adapter) {
    super();
    this.adapter = adapter;
    this.#name = nameOf(adapter);
    this.#restore();
    // Another tab's turns, which this one would otherwise write over.
    addEventListener("storage", ({ key }) => {
      if (key !== `afterturn:${this.#name}` || this.busy) return;
      this.#restore();
      this.#announce();
    });
    addEventListener("pagehide", () => this.busy && this.save());
  }

  get busy() {
    return this.#writing !== null;
  }

  stop() {
    this.#writing?.abort();
  }

  clear() {
    this.stop();
    this.turns = [];
    this.lessons.clear();
    this.save();
  }

  /** The model would go on reading what was taken back, so such a turn is not sent again. */
  isLeftOut(turn) {
    return named(turn).some((id) => this.lessons.has(id) && isTakenBack(this.lessons.get(id)));
  }

  /** What the model was, or would be, given for this turn. */
  prompt(turn, keep = () => true) {
    const before = this.turns.slice(0, this.turns.indexOf(turn)).filter(keep);
    const history = before.filter((each) => each.reply.text && !each.outgrown && !this.isLeftOut(each));
    return [
      ...(turn.system ? [{ role: "system", content: turn.system }] : []),
      ...history.flatMap(({ said, reply }) => [
        { role: "user", content: said },
        { role: "assistant", content: reply.text },
      ]),
      { role: "user", content: turn.said },
    ];
  }

  say(said) {
    const turn = { said, taught: [], recalled: [], forgot: [] };
    this.turns.push(turn);
    return this.answer(turn);
  }

  async answer(turn) {
    Object.assign(turn, { system: this.system, reply: { text: "" } });
    await this.#write(turn, turn.reply, this.adapter);
    speak(turn.reply.error ?? turn.reply.text);
  }

  compare(turn) {
    turn.base = { text: "" };
    return this.#write(turn, turn.base, "base");
  }

  /** Brings the lessons that it names up to date. */
  async refresh() {
    // Listening may find more in a message, for as long as the first of its lessons are not learned.
    for (const turn of this.turns.filter((each) => each.batch != null && !each.settled)) {
      const near = await lessonsOf(this.adapter, { after: turn.first - 1, limit: 50 });
      const own = near.filter((lesson) => lesson.batch === turn.batch);
      turn.taught = [...new Set([...turn.taught, ...own.map((lesson) => lesson.id)])];
      turn.settled = own.every((lesson) => lesson.status !== "pending");
    }
    const ids = this.turns.flatMap((turn) => [
      ...named(turn),
      ...turn.forgot,
      turn.rated?.lesson,
      turn.better,
    ]);
    const found = await lessonsBy(this.adapter, "id", ids.filter(Boolean));
    // What is gone from the home must not live on in the browser. A namesake of a deleted adapter uses its ids
    // again, for lessons that are younger than the turn.
    const gone = (turn, id) => {
      const lesson = found.find((each) => each.id === id);
      return ids.includes(id) && (!lesson || isErased(lesson) || lesson.created > turn.heard + CLOCK_SECONDS);
    };
    this.turns = this.turns.filter((turn) => !named(turn).some((id) => gone(turn, id)));
    for (const lesson of found) this.lessons.set(lesson.id, lesson);
    this.save();
  }

  save() {
    // Until the server has heard a message, nobody knows whether it holds a secret.
    const turns = this.turns.filter((turn) => turn.heard && !turn.withheld).slice(-KEPT_TURNS);
    while (!remember(this.#name, { system: this.system, turns }) && turns.length) {
      turns.splice(0, Math.ceil(turns.length / 4));
    }
    this.#announce();
  }

  #restore() {
    ({ system: this.system = "", turns: this.turns = [] } = recall(this.#name) ?? {});
    for (const reply of this.turns.flatMap((turn) => [turn.reply, turn.base ?? []].flat()))
      reply.ended ??= "stopped";
  }

  #announce() {
    this.dispatchEvent(new Event("change"));
  }

  async #write(turn, reply, model) {
    const { signal } = (this.#writing = new AbortController());
    this.#announce();
    while (!reply.ended) {
      try {
        const body = { model, messages: this.prompt(turn), stream: true };
        for await (const chunk of stream("POST", "v1/chat/completions", { body, signal })) {
          if (chunk.afterturn && reply === turn.reply) this.#hear(turn, chunk);
          const { delta = {}, finish_reason } = chunk.choices[0] ?? {};
          reply.text += delta.content ?? "";
          if (delta.reasoning_content) reply.reasoning = (reply.reasoning ?? "") + delta.reasoning_content;
          reply.ended ??= finish_reason;
          this.#announce();
        }
        reply.ended ??= "stop";
      } catch (error) {
        if (signal.aborted) reply.ended = "stopped";
        else if (!this.#madeRoom(turn, error)) Object.assign(reply, { ended: "error", error: error.message });
      }
    }
    this.#writing = null;
    this.save();
  }

  /** When the conversation outgrows the model's context, its oldest turns go. */
  #madeRoom(turn, error) {
    const older = this.turns.slice(0, this.turns.indexOf(turn)).filter((each) => !each.outgrown);
    const length = older.reduce((sum, each) => sum + each.said.length + each.reply.text.length, 0);
    // A message that is too long by itself must not cost the history.
    if (!error.message.includes("context length") || length < turn.said.length) return false;
    for (const each of older.slice(0, Math.ceil(older.length / 4))) each.outgrown = true;
    return older.length > 0;
  }

  #hear(turn, { id, created, afterturn: about }) {
    const fresh = about.lessons.find((lesson) => lesson.status === "pending");
    for (const lesson of about.lessons) this.lessons.set(lesson.id, lesson);
    if (fresh) Object.assign(turn, { batch: fresh.batch, first: fresh.id, settled: false });
    Object.assign(turn, {
      id,
      heard: created,
      applied: about.applied,
      untold: about.untold,
      taught: [...new Set([...turn.taught, ...about.lessons.map((lesson) => lesson.id)])],
      recalled: about.recalled,
      forgot: about.forgotten.map((lesson) => lesson.id),
      withheld: about.withheld,
      problem: about.learning_error,
    });
    this.refresh().catch(complain);
  }
}
