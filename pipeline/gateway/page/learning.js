// The learning screen: the queue, the curves, jobs, training runs and the actors.

import { call, lessonsOf, routeOf } from "./lib/api.js";
import { chart } from "./lib/chart.js";
import { h, reconcile, redraw } from "./lib/dom.js";
import { icon } from "./lib/icons.js";
import { follow, info, live, on } from "./lib/live.js";
import { button, details, heading, stagePill } from "./lib/parts.js";
import { toast } from "./lib/toasts.js";
import { count, figure, lessonText, percent, sentence } from "./lib/words.js";

const QUEUE_SHOWN = 5;
// As the server's running share.
const WINDOW = 32;
const ACTORS = {
  inference: "Runs the model",
  kernel: "Computes gradients",
  optimizer: "Updates the weights",
  checkpoint: "Stores lessons and versions",
};
const RUNS = {
  running: "Running",
  finished: "Finished",
  stopped_early: "Stopped early",
  interrupted: "Interrupted",
  over_budget: "Over budget",
  diverged: "Diverged",
  saved: "From before this launch",
};

const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString(undefined, { timeStyle: "short" });
const timed = (points) => points.map(([time, value]) => [clock(time), value]);
const section = (title, ...content) => h("section", { "aria-label": title }, h("h2", {}, title), content);

function curves({ loss, learn_seconds }) {
  const hint = "Nothing has been learned since the start. Teach it something.";
  return h(
    "div.pair",
    {},
    chart({
      title: "Loss",
      note: "Each training step, of all adapters. It falls as a lesson is learned.",
      hint,
      points: timed(loss),
    }),
    chart({
      title: "Time to learn",
      note: "Each lesson, from being saved until it is in the weights.",
      hint,
      points: timed(learn_seconds),
      format: (seconds) => `${figure(seconds)} s`,
    }),
  );
}

/** Each outcome says whether a reply was right before it was trained on. */
function jobChart({ system, outcomes }) {
  const points = outcomes.map((_, index) => {
    const recent = outcomes.slice(Math.max(0, index + 1 - WINDOW), index + 1);
    return [`reply ${index + 1}`, recent.filter(Boolean).length / recent.length];
  });
  const note = `Of the last ${WINDOW} replies that got feedback, those that were right.`;
  return chart({
    title: system || "With no system prompt",
    note,
    hint: "No reply has been judged yet.",
    points,
    format: percent,
    top: 1,
  });
}

function runChart({ status, reason, tasks, step, steps, loss, version }) {
  const facts = [
    RUNS[status] ?? status,
    steps ? `step ${step} of ${steps}` : count(step, "step"),
    version && `version ${version}`,
    reason,
  ];
  const points = loss
    .filter(([, value]) => value != null)
    .map(([number, value]) => [`step ${number}`, value]);
  return chart({
    title: `Loss on ${tasks.join(", ")}`,
    note: facts.filter(Boolean).join(" · "),
    hint: "No steps yet.",
    points,
  });
}

function actor([name, { ready, restarts, pid, backend }]) {
  return h(
    "li.card",
    {},
    h("h3", {}, name),
    h("p.muted", {}, ACTORS[name.match(/^[a-z]*/)[0]], backend && ` on ${backend}`),
    details(
      h("span.dot", { class: ready ? "good" : "bad" }, ready ? "Ready" : "Restarting"),
      restarts && count(restarts, "restart"),
      `process ${pid}`,
    ),
  );
}

function dashboard({ url, token }) {
  if (!url) return h("p.muted", {}, "This server was started without the Ray dashboard.");
  const link = h(
    "a",
    { href: url, target: "_blank", rel: "noopener noreferrer" },
    "Open the Ray dashboard",
    icon("out"),
  );
  return h(
    "p.muted",
    {},
    link,
    token && [" on the server's machine. Its login token is in ", h("code", {}, token)],
  );
}

export function learning(adapter, signal) {
  const [warnings, charts, noJobs, noRuns, link] = [h("div.stack"), h("div"), h("div"), h("div"), h("div")];
  const [tiles, queue, jobs, runs, actors] = [
    h("dl.tiles"),
    h("ul.card.queue"),
    h("div.pair"),
    h("div.pair"),
    h("ul.tiles"),
  ];
  async function studyNow() {
    const { unstudied } = await call("POST", routeOf(adapter, "/study"), { body: {} });
    toast(unstudied ? `Studying ${count(unstudied, "lesson")} now.` : "There is nothing left to study.");
  }
  const study = button("Study now", studyNow, { title: "Study without waiting for a quiet moment" });

  function showStatus() {
    const { metrics, ...status } = live.status;
    const { lessons, unstudied = 0 } = info(adapter);
    const figures = [
      ["Waiting to be learned", lessons.pending ?? 0],
      ["Waiting to be studied", unstudied],
      ["Replies under way", metrics["queue_depth.replies"] ?? 0],
      ["Tokens a second", metrics.tokens_per_second ? figure(metrics.tokens_per_second) : "–"],
    ];
    reconcile(
      tiles,
      figures,
      ([name]) => name,
      ([name, value]) => h("div.card", {}, h("dt", {}, name), h("dd", {}, value.toLocaleString())),
    );
    reconcile(warnings, status.warnings, String, (text) => h("p.problem", {}, sentence(text)));
    reconcile(actors, Object.entries(status.actors), ([name]) => name, actor);
    redraw(link, { url: status.dashboard_url, token: status.dashboard_token_file }, dashboard);
    const habits = Object.hasOwn(status.habits, adapter) ? status.habits[adapter] : [];
    reconcile(jobs, habits, ({ job }) => job, jobChart);
    redraw(noJobs, !habits.length, () =>
      h(
        "p.muted",
        {},
        "None yet. Rate a reply in Chat, or write a better one, and each system prompt gets a curve here.",
      ),
    );
    study.disabled = !lessons.learned;
  }

  // Steps make no events, so these are loaded with each look at the status.
  const reloadCurves = follow(adapter, signal, async () => {
    redraw(charts, await call("GET", "v1/curves"), curves);
    const found = (await call("GET", "v1/runs", { query: { adapter } })).runs;
    reconcile(runs, found, ({ started }) => started, runChart);
    redraw(noRuns, !found.length, () =>
      h(
        "p.muted",
        {},
        "None yet. ",
        h("code", {}, "afterturn train"),
        " fine-tunes an adapter on a data set, and its curve appears here.",
      ),
    );
  });
  follow(adapter, signal, async () => {
    const waiting = await lessonsOf(adapter, { status: "pending", limit: QUEUE_SHOWN });
    reconcile(
      queue,
      waiting,
      ({ id }) => id,
      (lesson) => h("li", {}, stagePill(lesson), h("span", { dir: "auto" }, lessonText(lesson))),
    );
  });
  on("status", showStatus, signal);
  on("status", reloadCurves, signal);
  showStatus();

  const page = h(
    "div.page",
    {},
    heading("Learning", "What it is working on, and how well that goes.", study),
    warnings,
    tiles,
    queue,
    charts,
    section("Jobs", jobs, noJobs),
    section("Training runs", runs, noRuns),
    section("Actors", actors, link),
  );
  return h("section.screen", {}, page);
}
