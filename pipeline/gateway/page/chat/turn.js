// One message and its reply.

import { h, redraw } from "../lib/dom.js";
import { button, copyButton } from "../lib/parts.js";
import { isTakenBack, lessonText, sentence } from "../lib/words.js";
import { undoTeaching } from "../memory/actions.js";
import { rate, writeBetter } from "./feedback.js";
import { markdown } from "./markdown.js";
import { lessonLine, taught } from "./taught.js";

const ENDINGS = { stopped: "Stopped.", length: "Cut short at the limit on a reply's length." };
const SOURCES = {
  weights: ["From weights", "good", "The model knew this, with nothing added to its prompt."],
  note: ["From a note", "note", "The lesson's text was put in the prompt."],
};

function replyView(label) {
  const [prose, write] = markdown();
  const [thought, ending] = [h("p.plain"), h("div")];
  const thinking = h("details.thinking", {}, h("summary", {}, "Thinking"), thought);
  const element = h("div.reply", {}, h("h3", { dir: "auto" }, label), thinking, prose, ending);
  function update(reply) {
    write(reply);
    element.classList.toggle("writing", !reply.ended);
    thinking.hidden = !reply.reasoning;
    if (thought.textContent !== (reply.reasoning ?? "")) thought.textContent = reply.reasoning ?? "";
    redraw(ending, reply.error ? sentence(reply.error) : ENDINGS[reply.ended], (text) =>
      reply.error ? h("p.problem", { role: "alert" }, text) : h("p.aside", {}, text),
    );
  }
  return [element, update];
}

function used(recalled) {
  const line = ({ lesson, from }) => {
    const [name, tone, title] = SOURCES[from];
    return h(
      "li",
      {},
      h("span.pill", { class: tone, title }, name),
      h("span.text", { dir: "auto" }, lessonText(lesson)),
    );
  };
  return h("ul.used", { "aria-label": "The lessons that this reply used" }, recalled.map(line));
}

function sourceOf({ recalled, untold, applied }) {
  if (untold) return "No lesson answers this";
  if (recalled.length) return "";
  return applied ? "Shaped by its habits or training" : "No lessons used";
}

function tools(conversation, turn, { written, canRetry, busy, compared, rated, source }) {
  const small = (label, picture, work, more) =>
    button(label, work, { look: "quiet square", picture, ...more });
  const thumb = (label, picture, rating) =>
    small(label, picture, () => rate(conversation, turn, rating, rated), {
      "aria-pressed": String(Boolean(rated) && turn.rated.rating === rating),
    });
  function compare() {
    if (!compared) return conversation.compare(turn);
    turn.base = null;
    conversation.save();
  }
  return h(
    "div.tools",
    {},
    written && [
      copyButton("Copy the reply", () => turn.reply.text),
      !turn.withheld && [
        thumb("Good reply", "good", 1),
        thumb("Bad reply", "bad", -1),
        small("Write a better reply", "edit", () => writeBetter(conversation, turn)),
      ],
      small("Compare with the base model", "compare", compare, {
        "aria-pressed": String(compared),
        disabled: busy,
      }),
    ],
    canRetry && button("Try again", () => conversation.answer(turn), { look: "quiet", picture: "again" }),
    written && source && h("span.aside", {}, source),
  );
}

/** Returns the element, and a function that brings it up to date. */
export function turnView(conversation, turn) {
  const { adapter } = conversation;
  const [reply, showReply] = replyView(adapter);
  const [base, showBase] = replyView("Base model");
  const [under, sources, bar, feedback, note] = [h("div"), h("div"), h("div"), h("div"), h("div")];
  reply.append(sources);
  const replies = h("div.replies", {}, reply, base);
  const said = h("p.said", { dir: "auto" }, turn.said);
  const element = h("article.turn", {}, h("div.mine", {}, said, under), replies, bar, feedback, note);

  function update() {
    const known = (ids) => ids.map((id) => conversation.lessons.get(id)).filter(Boolean);
    const standing = (id) => known([id]).find((lesson) => !isTakenBack(lesson));
    const { batch, withheld, problem } = turn;
    const [lessons, forgot] = [known(turn.taught), known(turn.forgot)];
    const any = lessons.length || forgot.length || withheld || problem;
    redraw(under, any && { lessons, batch, forgot, withheld, problem }, (state) => taught(adapter, state));

    showReply(turn.reply);
    if (turn.base) showBase(turn.base);
    base.hidden = !turn.base;
    replies.classList.toggle("two", Boolean(turn.base));
    const recalled = turn.recalled.flatMap((each) =>
      known([each.lesson]).map((lesson) => ({ ...each, lesson })),
    );
    redraw(sources, recalled.length && recalled, used);

    const { ended, text } = turn.reply;
    const { busy } = conversation;
    const rated = standing(turn.rated?.lesson);
    const state = {
      written: Boolean(text),
      canRetry: ["error", "stopped"].includes(ended) && turn === conversation.turns.at(-1) && !busy,
      busy,
      compared: Boolean(turn.base),
      rated,
      source: sourceOf(turn),
    };
    redraw(bar, ended && state, () => tools(conversation, turn, state));

    const given = [rated?.status === "failed" && rated, standing(turn.better)].filter(Boolean);
    const undo = (lesson) => button("Undo", () => undoTeaching(adapter, [lesson]), { look: "link" });
    redraw(feedback, given.length && given, () =>
      h(
        "ul.taught",
        { "aria-label": "Your feedback" },
        given.map((lesson) => lessonLine(lesson, undo(lesson))),
      ),
    );
    const why = conversation.isLeftOut(turn)
      ? "its lesson was taken back"
      : turn.outgrown && "the conversation has grown too long";
    redraw(note, why, () => h("p.aside", {}, `The model no longer sees this turn: ${why}.`));
    element.classList.toggle("left-out", Boolean(why));
  }

  return [element, update];
}
