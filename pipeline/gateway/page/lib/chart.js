// One curve, with its newest value, or the one under the pointer.

import { h, svg } from "./dom.js";
import { figure } from "./words.js";

/** The least of 1, 2, 4, 6, 8 or 10 times a power of ten that holds the value, so that its half is round too. */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value || 1));
  return power * [1, 2, 4, 6, 8, 10].find((step) => step * power >= value);
}

/** `points` are `[label, value]`, drawn evenly apart. With none, it shows `hint`. */
export function chart({ title, note, hint, points, format = figure, top }) {
  const reading = h("strong");
  const caption = h(
    "figcaption",
    {},
    h("div", {}, h("h3", { dir: "auto" }, title), h("p", {}, note)),
    reading,
  );
  if (!points.length) return h("figure.card.chart", {}, caption, h("p.blank", {}, hint));

  const values = points.map(([, value]) => value);
  const least = Math.min(...values) < 0 ? -roundUp(-Math.min(...values)) : 0;
  const most = top ?? roundUp(Math.max(0, ...values));
  const x = (index) => (points.length > 1 ? (100 * index) / (points.length - 1) : 50);
  const y = (value) => (100 * (most - value)) / (most - least);
  const line = values.map((value, index) => `${x(index).toFixed(2)},${y(value).toFixed(2)}`).join(" ");
  const summary = `${title}: from ${format(values[0])} to ${format(values.at(-1))}`;
  const curve = svg(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": summary },
    svg("path", { class: "grid", d: "M0 0H100M0 50H100M0 100H100" }),
    svg("polygon", { points: `${x(0)},100 ${line} ${x(points.length - 1)},100` }),
    svg("polyline", { points: line }),
  );
  const [marker, at] = [h("i.marker"), h("span")];

  function point(index) {
    reading.textContent = format(values[index]);
    at.textContent = points[index][0];
    Object.assign(marker.style, { left: `${x(index)}%`, top: `${y(values[index])}%` });
  }
  function onpointermove(event) {
    const { left, width } = curve.getBoundingClientRect();
    point(Math.round(Math.min(Math.max((event.clientX - left) / width, 0), 1) * (points.length - 1)));
  }

  point(points.length - 1);
  return h(
    "figure.card.chart",
    {},
    caption,
    h(
      "div.scale",
      { "aria-hidden": "true" },
      [most, (most + least) / 2, least].map((value) => h("span", {}, format(value))),
    ),
    h("div.plot", { onpointermove, onpointerleave: () => point(points.length - 1) }, curve, marker),
    h("div.span", {}, h("span", {}, points.length > 1 && points[0][0]), at),
  );
}
