// The memory screen. The server searches and pages, so only the rows that are shown are ever loaded.

import { download, lessonsBy, lessonsOf, routeOf } from "../lib/api.js";
import { form, tick } from "../lib/dialogs.js";
import { h, reconcile, redraw } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { follow, info } from "../lib/live.js";
import { button, empty, heading } from "../lib/parts.js";
import { complain } from "../lib/toasts.js";
import { add } from "./actions.js";
import { row } from "./row.js";
import { progress, progressOf, upload } from "./upload.js";

const PAGE = 50;
const FILTERS = {
  Current: ["pending", "learned", "failed"],
  Waiting: ["pending"],
  Failed: ["failed"],
  Replaced: ["superseded"],
  "Taken back": ["undone", "forgotten", "dropped"],
  All: [],
};
const KINDS = { "": "Every kind", fact: "Facts", preference: "Preferences", example: "Feedback" };

function total(adapter, statuses) {
  const counts = Object.entries(info(adapter).lessons);
  return counts.reduce(
    (sum, [status, number]) => sum + (!statuses.length || statuses.includes(status) ? number : 0),
    0,
  );
}

function askWhatToDownload(adapter) {
  const [lessons, backup] = [true, false].map((checked) =>
    h("input", { type: "radio", name: "what", checked }),
  );
  const today = new Date().toISOString().slice(0, 10);
  return form({
    title: "Download",
    fields: [
      tick(
        ["This adapter's lessons", h("small", {}, "A text file that can be taught again, to any model.")],
        lessons,
      ),
      tick(
        [
          "A backup of everything",
          h(
            "small",
            {},
            "Every adapter, with its weights and versions. ",
            h("code", {}, "afterturn restore"),
            " puts it back.",
          ),
        ],
        backup,
      ),
    ],
    verb: "Download",
    submit: () =>
      backup.checked
        ? download("v1/backup", `afterturn-${today}.zip`)
        : download(routeOf(adapter, "/lessons.jsonl"), `${adapter}-lessons.jsonl`),
  });
}

function acceptDrops(element, take) {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  element.ondragover = (event) => element.classList.toggle("dropping", hasFiles(event));
  element.ondragleave = (event) =>
    element.contains(event.relatedTarget) || element.classList.remove("dropping");
  element.ondrop = (event) => {
    element.classList.remove("dropping");
    take([...event.dataTransfer.files]);
  };
  return element;
}

export function memory(adapter, signal) {
  let wanted = PAGE;
  const restart = () => show(PAGE);
  const search = h("input", {
    type: "search",
    placeholder: "Search lessons",
    "aria-label": "Search lessons",
    oninput: restart,
  });
  const status = h(
    "select",
    { "aria-label": "Status", onchange: restart },
    Object.keys(FILTERS).map((name) => h("option", { value: name }, name)),
  );
  const kind = h(
    "select",
    { "aria-label": "Kind", onchange: restart },
    Object.entries(KINDS).map(([value, name]) => h("option", { value }, name)),
  );
  const [banner, list, blank] = [h("div"), h("ul.card.lessons", { "aria-label": "Lessons" }), h("div")];
  const filters = h(
    "div.filters",
    { role: "search" },
    h("label.search", {}, icon("search"), search),
    status,
    kind,
  );
  filters.hidden = !total(adapter, []);
  const more = button("Show more", () => show(wanted + PAGE), { hidden: true, look: "more" });
  const picker = h("input", {
    type: "file",
    hidden: true,
    multiple: true,
    onchange: () => take([...picker.files]),
  });

  function show(rows) {
    wanted = rows;
    return reload();
  }

  async function take(files) {
    try {
      for (const file of files) await upload(adapter, file);
    } catch (error) {
      complain(error);
    }
    picker.value = "";
    reload();
  }

  const reload = follow(adapter, signal, async () => {
    const query = { q: search.value.trim(), status: FILTERS[status.value], kind: kind.value };
    const found = await lessonsOf(adapter, { ...query, order: "newest", limit: wanted + 1 });
    const lessons = found.slice(0, wanted);
    const older = await lessonsBy(
      adapter,
      "superseded_by",
      lessons.map(({ id }) => id),
    );
    const rows = lessons.map((lesson) => ({
      lesson,
      replaced: older.filter((old) => old.superseded_by === lesson.id),
    }));
    reconcile(
      list,
      rows,
      ({ lesson }) => lesson.id,
      (each) => row(adapter, each),
    );
    filters.hidden = !total(adapter, []);
    more.hidden = found.length <= wanted;
    for (const option of status.options)
      option.text = `${option.value} (${total(adapter, FILTERS[option.value]).toLocaleString()})`;
    redraw(blank, !lessons.length && { taught: total(adapter, []) > 0 }, ({ taught }) =>
      taught
        ? empty("search", "No lessons match", "Try other words, or choose All in the filter.")
        : empty(
            "memory",
            "Nothing learned yet",
            "Tell it something in Chat, add a lesson, or drop a file here: a table, notes or a document.",
          ),
    );
    redraw(banner, await progressOf(adapter), (state) => progress(adapter, state, reload));
  });

  const page = h(
    "div.page",
    {},
    heading(
      "Memory",
      "All that this adapter was taught, newest first.",
      button("Download", () => askWhatToDownload(adapter), { picture: "download" }),
      button("Teach a file", () => picker.click(), { picture: "upload" }),
      button("Add a lesson", () => add(adapter), { look: "primary", picture: "add" }),
    ),
    picker,
    banner,
    filters,
    list,
    blank,
    more,
  );
  return acceptDrops(h("section.screen", {}, page), take);
}
