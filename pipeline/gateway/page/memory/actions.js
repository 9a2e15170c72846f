// What can be done to lessons, from any screen.

import { conversationOf } from "../chat/conversation.js";
import { call, lessonsBy, lessonsOf, routeOf } from "../lib/api.js";
import { field, form, textarea, tick } from "../lib/dialogs.js";
import { fill, h } from "../lib/dom.js";
import { changed } from "../lib/live.js";
import { toast } from "../lib/toasts.js";
import { count, isErased, lessonText } from "../lib/words.js";

// The causes of a version that `undo` stops at, beside a teaching.
const LANDMARKS = ["rollback", "undo", "reset", "forget", "retract", "train", "import"];

const bodyOf = ({ statement, question, answer, messages }) =>
  question != null ? { question, answer } : statement != null ? { statement } : { messages };
const quoted = (lessons) =>
  lessons.map((lesson) => h("blockquote.clamped", { dir: "auto" }, lessonText(lesson)));

export async function teach(adapter, lessons) {
  const taught = await call("POST", routeOf(adapter, "/lessons"), { body: { lessons } });
  await changed(adapter);
  return taught.lessons;
}

export const teachAgain = (adapter, lesson) => teach(adapter, [bodyOf(lesson)]);

/** The boxes for a lesson's text, and a function that reads them. */
function editor(lesson) {
  const box = (text, placeholder, rows = 3) => textarea(text, { required: true, placeholder, rows });
  if (lesson.messages) {
    const boxes = lesson.messages.map(({ content }) => box(content));
    const read = () => ({
      messages: boxes.map(({ value }, index) => ({ ...lesson.messages[index], content: value })),
    });
    return [boxes.map((each, index) => field(lesson.messages[index].role, each)), read];
  }
  if (lesson.question == null) {
    const statement = box(lesson.statement, "Our staging database runs on port 6543.");
    return [field("Statement", statement), () => ({ statement: statement.value })];
  }
  const [question, answer] = [
    box(lesson.question, "Who is on call?", 2),
    box(lesson.answer, "The storage team."),
  ];
  return [
    [field("Question", question), field("Answer", answer)],
    () => ({ question: question.value, answer: answer.value }),
  ];
}

export function add(adapter) {
  const editors = [editor({}), editor({ question: "" })];
  let [fields, read] = editors[0];
  const boxes = h("div.stack", {}, fields);
  const choice = (label, index) => {
    const onchange = () => fill(boxes, ([fields, read] = editors[index])[0]);
    return h("label", {}, h("input", { type: "radio", name: "form", checked: !index, onchange }), label);
  };
  boxes.querySelector("textarea").autofocus = true;
  return form({
    title: "Add a lesson",
    fields: [h("div.segments", {}, ["A statement", "A question and its answer"].map(choice)), boxes],
    verb: "Teach it",
    async submit() {
      const lessons = await teach(adapter, [read()]);
      if (lessons.every((lesson) => lesson.status !== "pending")) toast("It knew that already.");
    },
  });
}

export function edit(adapter, lesson) {
  const [fields, read] = editor(lesson);
  return form({
    title: "Edit the lesson",
    text: "The new text is learned, and then replaces the old.",
    fields,
    verb: "Save",
    async submit() {
      await call("PATCH", routeOf(adapter, `/lessons/${lesson.id}`), { body: read() });
      await changed(adapter);
    },
  });
}

async function erase(adapter, lessons) {
  const holders = new Map();
  for (const { id } of lessons) {
    const purged = await call("DELETE", routeOf(adapter, `/lessons/${id}`), { query: { purge: true } });
    for (const other of purged.still_held_by) holders.set(other.id, other);
    holders.delete(id);
  }
  await conversationOf(adapter).refresh();
  await changed(adapter);
  if (!holders.size) return;
  form({
    title: "Erase the rest of that sentence?",
    text: "Other lessons came from the same words, and still quote them.",
    fields: quoted([...holders.values()]),
    verb: "Erase these too",
    danger: true,
    submit: () => erase(adapter, [...holders.values()]),
  });
}

export function forget(adapter, lesson) {
  const forgotten = lesson.status === "forgotten";
  const purge = h("input", { type: "checkbox", checked: forgotten, disabled: forgotten });
  return form({
    title: forgotten ? "Erase this lesson?" : "Forget this lesson?",
    text: forgotten
      ? "This cannot be undone."
      : "It leaves the weights, and no rollback brings it back. You can teach it again.",
    fields: [quoted([lesson]), tick("Erase its text for good, and the versions that held it", purge)],
    verb: forgotten ? "Erase" : "Forget",
    danger: true,
    async submit() {
      if (purge.checked) return erase(adapter, [lesson]);
      await call("DELETE", routeOf(adapter, `/lessons/${lesson.id}`));
      await changed(adapter);
    },
  });
}

export async function undoLast(adapter) {
  const { lessons } = await call("POST", routeOf(adapter, "/undo"));
  toast(
    lessons.length === 1
      ? `Undone: ${lessonText(lessons[0]).slice(0, 120)}`
      : `Undone: ${count(lessons.length, "lesson")} changed.`,
  );
  await changed(adapter);
}

export const retract = (adapter, lessons) =>
  call("POST", routeOf(adapter, "/retract"), { body: { lessons } });

/** Whether `undo` would take back this lesson's teaching, and nothing else. */
async function isLastTeaching(adapter, { batch, created }) {
  const [newest] = await lessonsOf(adapter, { order: "newest", limit: 1 });
  const { versions } = await call("GET", routeOf(adapter, "/versions"));
  const later = versions.filter((version) => version.created > created);
  return (
    newest.batch === batch &&
    !later.some((version) => LANDMARKS.includes(version.cause) || version.batch > batch)
  );
}

/** Takes back the lessons of one turn or file. `undo` reaches only the last, so an older one's are retracted. */
export async function undoTeaching(adapter, lessons) {
  if (await isLastTeaching(adapter, lessons[0])) return undoLast(adapter);
  const { lessons: undone } = await retract(
    adapter,
    lessons.map(({ id }) => id),
  );
  const replaced = await lessonsBy(
    adapter,
    "superseded_by",
    undone.map(({ id }) => id),
  );
  const again = replaced.filter((lesson) => !isErased(lesson) && lesson.batch !== lessons[0].batch);
  toast(again.length ? "Undone. What it replaced is being learned again." : "Undone.");
  await (again.length ? teach(adapter, again.map(bodyOf)) : changed(adapter));
}
