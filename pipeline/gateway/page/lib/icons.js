// Line icons on a grid of 24.

import { svg } from "./dom.js";

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const PATHS = {
  chat: "M7 5h10a3 3 0 0 1 3 3v6a3 3 0 0 1-3 3h-6l-4 3.5V17a3 3 0 0 1-3-3V8a3 3 0 0 1 3-3",
  memory: "M8 4h8a2 2 0 0 1 2 2v14l-6-4-6 4V6a2 2 0 0 1 2-2",
  history: `${ring(12, 12, 8)}M12 8v4.5l3 1.5`,
  learning: "M4 4v16h16M8 7c1 7 4 8.5 11 9",
  adapters: "m12 4 8 4.5-8 4.5-8-4.5zM4 14l8 4.5 8-4.5",
  system: "M4 5h16v11H4zM12 16v4m-4 0h8",
  light: `${ring(12, 12, 3.5)}M12 3v2m0 14v2M3 12h2m14 0h2M5.6 5.6 7 7m10 10 1.4 1.4M5.6 18.4 7 17M17 7l1.4-1.4`,
  dark: "M19.5 14.5A8 8 0 1 1 9.5 4.5a7.5 7.5 0 0 0 10 10",
  send: "M12 19V5m-6 6 6-6 6 6",
  stop: "M8 8h8v8H8z",
  add: "M12 5v14M5 12h14",
  edit: "m5 19 1-4.5L15.5 5a2.47 2.47 0 0 1 3.5 3.5L9.5 18zM14 6.5l3.5 3.5",
  remove: "M5 7h14M9.5 7V4.5h5V7M7 7l.8 12.5h8.4L17 7",
  copy: "M9 9h10v11H9zM5.5 15V4.5H15",
  good: "M8 11v8.5H4.5V11zl3.5-7c2 0 2.6 1.4 2.3 3l-.5 3h4.7c1.1 0 1.8 1 1.6 2l-1.2 6c-.2.9-.9 1.5-1.8 1.5H8",
  bad: "M8 13V4.5H4.5V13zl3.5 7c2 0 2.6-1.4 2.3-3l-.5-3h4.7c1.1 0 1.8-1 1.6-2l-1.2-6c-.2-.9-.9-1.5-1.8-1.5H8",
  compare: "M4 5h16v14H4zM12 5v14",
  undo: "M8.5 5 4.5 9l4 4M5 9h9.5a5 5 0 0 1 0 10H10",
  again: "m15.5 5 4 4-4 4M19 9H9.5a5 5 0 0 0 0 10H14",
  upload: "M12 15V4M7.5 8.5 12 4l4.5 4.5M5 15v4.5h14V15",
  download: "M12 4v11m-4.5-4.5L12 15l4.5-4.5M5 15v4.5h14V15",
  search: `${ring(11, 11, 6)}m10.5 4.5 4.5 4.5`,
  prompt: `M4 8h8m5 0h3M4 16h3m5 0h8${ring(14.5, 8, 2.5)}${ring(9.5, 16, 2.5)}`,
  shield: "m12 4 7 2.5v5c0 4-3 7-7 8.5-4-1.5-7-4.5-7-8.5v-5z",
  out: "M8 16l9-9M9.5 7H17v7.5",
};

export function icon(name) {
  return svg(
    "svg",
    { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" },
    svg("path", { d: PATHS[name] }),
  );
}
