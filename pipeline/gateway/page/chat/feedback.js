// Telling the adapter what a reply should have been. Each piece of feedback becomes a lesson.

import { call } from "../lib/api.js";
import { field, form, textarea } from "../lib/dialogs.js";
import { retract } from "../memory/actions.js";

async function send(conversation, turn, feedback) {
  const post = (about) => call("POST", "v1/feedback", { body: { ...about, ...feedback } });
  // Feedback is stored with its conversation, so turns that were not to be saved are left out.
  const isSaved = (each) => !each.withheld;
  const messages = [...conversation.prompt(turn, isSaved), { role: "assistant", content: turn.reply.text }];
  const inFull = () => post({ adapter: conversation.adapter, messages });
  // The server keeps only its latest replies, and none over a restart.
  const byId = () =>
    post({ reply: turn.id }).catch((error) =>
      error.code === "not_found" ? inFull() : Promise.reject(error),
    );
  const { lessons } = await (conversation.turns.every(isSaved) ? byId() : inFull());
  conversation.lessons.set(lessons[0].id, lessons[0]);
  return lessons[0].id;
}

/** `given` is the rating's lesson so far. The same thumb again takes it back. */
export async function rate(conversation, turn, rating, given) {
  if (given) await retract(conversation.adapter, [given.id]);
  const again = given && turn.rated.rating === rating;
  turn.rated = again ? null : { rating, lesson: await send(conversation, turn, { rating }) };
  conversation.save();
}

export function writeBetter(conversation, turn) {
  const better = textarea(turn.reply.text, { rows: 8, required: true });
  return form({
    title: "Write a better reply",
    text: "It learns to answer messages like this one in your way. If the reply was a lesson's answer, that is corrected.",
    fields: field("The reply that you wanted", better),
    verb: "Teach it",
    wide: true,
    async submit() {
      if (better.value.trim() === turn.reply.text.trim())
        throw new Error("That is the same reply. Change it first.");
      turn.better = await send(conversation, turn, { better: better.value.trim() });
      conversation.save();
    },
  });
}
