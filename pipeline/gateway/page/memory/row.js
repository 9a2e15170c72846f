// One lesson in the list.

import { h } from "../lib/dom.js";
import { button, details, stagePill, when } from "../lib/parts.js";
import { isErased, isLive, lessonText, sentence } from "../lib/words.js";
import { edit, forget, teachAgain } from "./actions.js";

const KINDS = { preference: "Preference", example: "Feedback" };
const LONG_CHARACTERS = 400;
const LONG_LINES = 5;

const quote = (label, text) => h("p.quote.clamped", {}, `${label} `, h("q", { dir: "auto" }, text));

export function row(adapter, { lesson, replaced }) {
  const { id, status, said, speaker, superseded_by } = lesson;
  const text = lessonText(lesson);
  const tool = (label, picture, work) =>
    button(label, () => work(adapter, lesson), { look: "quiet square", picture });
  const canTeach = !isErased(lesson) && !lesson.feedback;
  const long = [text, said ?? ""].some(
    (each) => each.length > LONG_CHARACTERS || each.split("\n").length > LONG_LINES,
  );
  const more = button(
    "Show all",
    () => (more.textContent = body.classList.toggle("short") ? "Show all" : "Show less"),
    { look: "link" },
  );
  const body = h(
    "div.body",
    { class: long && "short" },
    h("p.text.clamped", { dir: "auto" }, text),
    said && said !== text && quote(`${speaker ?? "You"} said`, said),
    replaced.map((old) => quote("Replaced", lessonText(old))),
    lesson.error && h("p.problem", {}, sentence(lesson.error)),
    details(
      stagePill(lesson),
      superseded_by && `by lesson ${superseded_by}`,
      KINDS[lesson.kind],
      lesson.source === "turn" && (speaker ? `From ${speaker}` : "From a chat"),
      when(lesson.created),
      `#${id}`,
      long && more,
    ),
  );
  return h(
    "li.lesson",
    { class: !isLive(lesson) && status !== "failed" && "gone" },
    body,
    h(
      "div.tools",
      {},
      canTeach &&
        !isLive(lesson) &&
        tool(status === "failed" ? "Try again" : "Teach again", "again", teachAgain),
      canTeach && (isLive(lesson) || status === "failed") && tool("Edit", "edit", edit),
      !isErased(lesson) && tool(status === "forgotten" ? "Erase" : "Forget", "remove", forget),
    ),
  );
}
