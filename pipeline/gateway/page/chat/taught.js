// Under a message: what it taught, and how far each lesson has come.

import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { button, stagePill } from "../lib/parts.js";
import { isLive, lessonText, sentence } from "../lib/words.js";
import { teachAgain, undoTeaching } from "../memory/actions.js";

export function lessonLine(lesson, action, pill = stagePill(lesson)) {
  const text = h(
    "span.text",
    { dir: "auto" },
    lessonText(lesson),
    lesson.error && h("small", {}, sentence(lesson.error)),
  );
  return h("li", { class: !isLive(lesson) && lesson.status !== "failed" && "gone" }, pill, text, action);
}

const WITHHELD = {
  secret: "That looks like a password or a key, so it was not saved. This turn is gone when you reload.",
  private: "As you asked, this was not saved. This turn is gone when you reload.",
};

const notice = (text) => h("li.notice", {}, icon("shield"), h("span.text", {}, text));

export function taught(adapter, { lessons, batch, forgot, withheld, problem }) {
  const own = lessons.filter((lesson) => lesson.batch === batch && isLive(lesson));
  const undo = button("Undo", () => undoTeaching(adapter, own), { look: "link" });
  const restore = (lesson) => button("Undo", () => teachAgain(adapter, lesson), { look: "link" });
  return h(
    "ul.taught",
    { "aria-label": "What this message taught" },
    lessons.map((lesson) => {
      const known = lesson.batch !== batch && isLive(lesson);
      return lessonLine(lesson, lesson === own[0] && undo, known ? h("span.pill", {}, "Known") : undefined);
    }),
    forgot.map((lesson) => lessonLine(lesson, !isLive(lesson) && restore(lesson))),
    withheld && notice(WITHHELD[withheld]),
    problem && h("li.notice", {}, h("span.text", {}, `Nothing was learned. ${sentence(problem)}`)),
  );
}
