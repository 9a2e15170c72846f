// Teaching a file: what it holds, which rows to take, and how far the learning has come.

import { call, lessonsOf } from "../lib/api.js";
import { field, form, tick } from "../lib/dialogs.js";
import { coalesced, fill, h } from "../lib/dom.js";
import { info, live } from "../lib/live.js";
import { button } from "../lib/parts.js";
import { count, lessonText, sentence } from "../lib/words.js";
import { teach, undoTeaching } from "./actions.js";

const ROWS_AT_ONCE = 200;
const PROBLEMS_SHOWN = 20;
const OPTIONS = {
  question: "Question column",
  answer: "Answer column",
  statement: "Statement column",
  sheet: "Sheet",
  separator: "Separator",
  encoding: "Encoding",
  format: "Format",
};
// The file that each adapter was last taught from this page.
const teaching = new Map();

/** The readers name the command's flags. */
const worded = (message) =>
  sentence(
    message.replace(/--(no-header|[a-z]+)/g, (flag, name) =>
      name === "no-header" ? "“No header”" : OPTIONS[name] ? `“${OPTIONS[name]}”` : flag,
    ),
  );

function rowList(rows, chosen, onchange) {
  const list = h("ul.rows");
  const all = h("input", { type: "checkbox", checked: true });
  const more = button("Show more", showMore, { look: "link" });
  function showMore() {
    for (const row of rows.slice(list.children.length, list.children.length + ROWS_AT_ONCE)) {
      const box = h("input", { type: "checkbox", checked: chosen.has(row) });
      box.onchange = () => {
        chosen[box.checked ? "add" : "delete"](row);
        Object.assign(all, { checked: chosen.size > 0, indeterminate: chosen.size % rows.length > 0 });
        onchange();
      };
      const text = h("span.text.clamped", { dir: "auto" }, lessonText(row.lesson));
      list.append(h("li", {}, h("label.tick", {}, box, text, h("small", {}, row.where))));
    }
    more.hidden = list.children.length === rows.length;
  }
  all.onchange = () => {
    for (const row of rows) chosen[all.checked ? "add" : "delete"](row);
    for (const box of list.querySelectorAll("input")) box.checked = all.checked;
    onchange();
  };
  showMore();
  return h(
    "div.preview",
    {},
    tick(`All ${count(rows.length, "row")}`, all),
    h("div.scrolls", {}, list, more),
  );
}

function skipped(problems) {
  const lines = problems
    .slice(0, PROBLEMS_SHOWN)
    .map(({ where, message }) => h("li", {}, `${where}: ${worded(message)}`));
  return h(
    "details.problem",
    {},
    h("summary", {}, `${count(problems.length, "bad row")} will be left out`),
    h("ul", {}, lines),
  );
}

export function upload(adapter, file) {
  const megabytes = live.status.config.limits.request_megabytes;
  if (file.size > megabytes * 2 ** 20)
    throw new Error(`That file is over ${megabytes} MB. Split it, or use \`afterturn teach\`.`);
  let [rows, chosen] = [[], new Set()];
  const found = h("div.stack", {}, h("p.muted", {}, "Reading…"));
  const confirm = h("button.primary", { disabled: true }, "Teach");
  const inputs = Object.keys(OPTIONS).map((name) => h("input", { name, placeholder: "automatic" }));
  const noHeader = h("input", { type: "checkbox" });
  const tally = () =>
    Object.assign(confirm, { disabled: !chosen.size, textContent: `Teach ${count(chosen.size, "row")}` });

  const read = coalesced(async () => {
    const query = {
      name: file.name,
      header: !noHeader.checked,
      ...Object.fromEntries(inputs.map((each) => [each.name, each.value])),
    };
    try {
      const reading = await call("POST", "v1/read", { body: file, query });
      [rows, chosen] = [reading.rows, new Set(reading.rows)];
      const notes = reading.notes.map((note) => h("p.aside", {}, worded(note)));
      fill(
        found,
        notes,
        reading.problems.length && skipped(reading.problems),
        rows.length && rowList(rows, chosen, tally),
      );
    } catch (error) {
      chosen = new Set();
      fill(found, h("p.problem", { role: "alert" }, worded(error.message)));
      options.open = true;
    }
    tally();
  }, 0);

  function onchange() {
    confirm.disabled = true; // Enter in an option must not teach the rows of the reading before
    read();
  }
  const options = h(
    "details.options",
    { onchange },
    h("summary", {}, "How to read it"),
    h(
      "div.grid",
      {},
      inputs.map((input) => field(OPTIONS[input.name], input)),
      tick("No header", noHeader),
    ),
  );
  read();
  return form({
    title: file.name,
    text: "This is what it would teach. Untick what it should not learn.",
    fields: [found, options],
    confirm,
    wide: true,
    async submit() {
      const lessons = await teach(
        adapter,
        rows.filter((row) => chosen.has(row)).map((row) => row.lesson),
      );
      const fresh = lessons.filter((lesson) => lesson.status === "pending");
      teaching.set(adapter, {
        name: file.name,
        lessons: [...new Map(fresh.map((each) => [each.id, each])).values()],
      });
    },
  });
}

/** How far the last file has come, or null. */
export async function progressOf(adapter) {
  const file = teaching.get(adapter);
  if (!file) return null;
  const [{ name }, total] = [file, file.lessons.length];
  const left = Math.min(info(adapter).lessons.pending ?? 0, total);
  if (left || !total) return { name, total, left };
  const ids = new Set(file.lessons.map(({ id }) => id));
  const after = file.lessons.reduce((least, { id }) => Math.min(least, id), Infinity) - 1;
  const lost = await lessonsOf(adapter, { status: ["failed", "undone", "dropped"], after });
  return { name, total, left, lost: lost.filter(({ id }) => ids.has(id)).length };
}

export function progress(adapter, { name, total, left, lost = 0 }, onclose) {
  function close() {
    teaching.delete(adapter);
    onclose();
  }
  async function undo() {
    await undoTeaching(adapter, teaching.get(adapter).lessons);
    close();
  }
  const done = total
    ? `${count(total - lost, "lesson")} learned${lost ? `, ${lost.toLocaleString()} not` : ""}`
    : "It knew all of that already";
  return h(
    "div.card.progress",
    { role: "status" },
    h(
      "div",
      {},
      h("strong", { dir: "auto" }, name),
      h(
        "p.muted",
        {},
        left ? `${(total - left).toLocaleString()} of ${count(total, "lesson")} learned` : done,
      ),
    ),
    h(
      "div.buttons",
      {},
      total && button(left ? "Stop and undo" : "Undo", undo),
      !left && button("Done", close),
    ),
    left && h("progress", { max: total, value: total - left, "aria-label": "Learned so far" }),
  );
}
