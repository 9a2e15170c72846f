// How the page words what the server tells it.

export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
export const figure = (number) => number.toLocaleString(undefined, { maximumSignificantDigits: 3 });
export const percent = (share) => `${Math.round(100 * share)}%`;

/** The server's messages are written to follow "error: ". One that starts with a name is left as it is. */
export function sentence(message) {
  const text = /^[a-z]+ /.test(message) ? message[0].toUpperCase() + message.slice(1) : message;
  return /[.!?]$/.test(text) ? text : `${text}.`;
}

export function lessonText({ statement, question, answer, messages, feedback }) {
  if (feedback) return `${messages?.at(-1)?.content ?? ""} → ${verdict(feedback)}`;
  if (question != null) return `${question} → ${answer}`;
  return statement ?? messages?.map(({ role, content }) => `${role}: ${content}`).join("\n") ?? "(erased)";
}

function verdict({ reply, better, rating, reward, comment }) {
  const said = (turn) =>
    (typeof turn === "string" ? turn : turn?.content) ||
    turn?.tool_calls?.map((call) => call.name).join(", ") ||
    "";
  if (better) return said(better);
  const marks = [
    rating && (rating > 0 ? "rated good" : "rated bad"),
    reward != null && `reward ${reward}`,
    comment,
  ];
  return `${said(reply)} (${marks.filter(Boolean).join("; ")})`;
}

// Each has a name, a tone, and what it means.
const STAGES = {
  pending: ["Noted", "busy", "Saved, and waiting to be learned."],
  learned: ["Learned", "good", "It is in the weights."],
  studied: ["Studied", "good", "The weights use it in tasks too, with no note."],
  failed: ["Failed", "bad", "It could not be learned."],
  superseded: ["Replaced", "", "A newer lesson took its place."],
  undone: ["Undone", "", "It was taken back."],
  forgotten: ["Forgotten", "", "It was forgotten."],
  dropped: ["Dropped", "", "On a closer look, there was nothing to learn in it."],
};

export function stage({ status, studied }) {
  const id = status === "learned" && studied ? "studied" : status;
  const [name, tone, meaning] = STAGES[id] ?? [id, "", ""];
  return { id, name, tone, meaning };
}

export const isLive = ({ status }) => status === "pending" || status === "learned";
export const isTakenBack = ({ status }) => status === "undone" || status === "forgotten";
export const isErased = (lesson) =>
  ["statement", "question", "messages"].every((name) => lesson[name] == null);
