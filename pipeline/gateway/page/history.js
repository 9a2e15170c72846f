// The history screen: an adapter's versions, what each changed, and the way back.

import { conversationOf } from "./chat/conversation.js";
import { call, lessonsBy, routeOf } from "./lib/api.js";
import { form, tick } from "./lib/dialogs.js";
import { h, reconcile, redraw } from "./lib/dom.js";
import { changed, follow, info } from "./lib/live.js";
import { button, details, empty, heading, when } from "./lib/parts.js";
import { toast } from "./lib/toasts.js";
import { count, lessonText } from "./lib/words.js";
import { undoLast } from "./memory/actions.js";

const LESSONS_SHOWN = 3;
const PAGE = 100;
const CAUSES = {
  learn: "Learned",
  study: "Studied",
  repair: "Learned again what had slipped",
  rebuild: "Rebuilt its weights",
  train: "Trained on a data set",
  import: "Imported an adapter",
  forget: "Forgot",
  retract: "Took back",
  rollback: "Rolled back",
  undo: "Undid a change",
  reset: "Reset",
  recovery: "Recovered from damage",
  relearn: "Moved to another model",
  copy: "Copied from another adapter",
};

const named = (version) => (version ? `version ${version}` : "the base model");

async function rollBack(adapter, version) {
  await call("POST", routeOf(adapter, "/rollback"), { body: { version } });
  toast(`Rolled back to ${named(version)}.`, {
    action: button("Undo", () => undoLast(adapter), { look: "link" }),
  });
  await changed(adapter);
}

function reset(adapter) {
  const erase = h("input", { type: "checkbox" });
  return form({
    title: `Reset ${adapter}?`,
    text: "It answers as the base model again. Unless you erase it too, you can undo this.",
    fields: tick("Erase every lesson and version for good", erase),
    verb: "Reset",
    danger: true,
    async submit() {
      await call("POST", routeOf(adapter, "/reset"), { body: { purge: erase.checked } });
      if (erase.checked) conversationOf(adapter).clear();
      await changed(adapter);
    },
  });
}

function entry(adapter, { version, lessons, served }) {
  const { cause, restored, damaged } = version;
  const others = version.changed.length - lessons.length;
  const back =
    cause === "reset" || restored == null
      ? ""
      : `${cause === "rollback" ? "" : ", back"} to ${named(restored)}`;
  return h(
    "li",
    { class: served && "served" },
    h(
      "div.body",
      {},
      h("h3", {}, (CAUSES[cause] ?? cause) + back),
      lessons.map((text) => h("p.text.clamped", { dir: "auto" }, text)),
      others > 0 && h("p.muted", {}, `and ${count(others, "other")}`),
      details(`Version ${version.version}`, when(version.created), count(version.lessons, "lesson")),
    ),
    damaged
      ? h("span.pill.bad", {}, "Damaged")
      : served
        ? h("span.pill.good", {}, "In use")
        : button("Roll back", () => rollBack(adapter, version.version), {
            "aria-label": `Roll back to ${named(version.version)}`,
          }),
  );
}

export function history(adapter, signal) {
  let wanted = PAGE;
  const [timeline, blank] = [h("ol.timeline", { "aria-label": "Versions" }), h("div")];
  const more = button("Show more", showMore, { hidden: true, look: "more" });
  const buttons = [
    button("Undo the last change", () => undoLast(adapter), { picture: "undo" }),
    button("Reset…", () => reset(adapter)),
  ];

  function showMore() {
    wanted += PAGE;
    return reload();
  }

  const reload = follow(adapter, signal, async () => {
    const { versions: all } = await call("GET", routeOf(adapter, "/versions"));
    const versions = all.slice(-wanted).reverse();
    const idsOf = (version) => version.changed.slice(0, LESSONS_SHOWN);
    const found = await lessonsBy(adapter, "id", versions.flatMap(idsOf));
    const textsOf = (version) => found.filter(({ id }) => idsOf(version).includes(id)).map(lessonText);
    const entries = versions.map((version, index) => ({
      version,
      lessons: textsOf(version),
      served: index === 0,
    }));
    reconcile(
      timeline,
      entries,
      ({ version }) => version.version,
      (each) => entry(adapter, each),
    );
    redraw(blank, !all.length, () =>
      empty(
        "history",
        "No versions yet",
        "Each thing that it learns makes a version that you can go back to. Tell it something in Chat.",
      ),
    );
    more.hidden = all.length <= wanted;
    for (const each of buttons) each.disabled = !all.length && !info(adapter).lessons.pending;
  });

  const top = heading("History", "Every change is a version, and a rollback can be undone too.", buttons);
  return h("section.screen", {}, h("div.page", {}, top, timeline, blank, more));
}
