// Draws a reply from the tree that the server parses it into.

import { call } from "../lib/api.js";
import { coalesced, fill, h } from "../lib/dom.js";
import { copyButton } from "../lib/parts.js";

const parsed = new WeakMap();

function draw(node) {
  if (typeof node === "string") return node;
  const [tag, attributes, ...nodes] = node;
  const children = nodes.map(draw);
  if (tag === "a") {
    const { href } = attributes;
    return h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, children);
  }
  if (tag === "table") return h("div.scrolls", { tabindex: 0 }, h("table", {}, children));
  if (tag !== "pre") return h(tag, attributes, children);
  const code = h("pre", { tabindex: 0, dir: "ltr" }, h("code", {}, children));
  const copy = copyButton("Copy the code", () => code.textContent);
  return h("div.code", {}, h("div.bar", {}, h("span", {}, attributes.language), copy), code);
}

/** Returns the element, and a function that shows a reply as it now is. */
export function markdown() {
  const element = h("div.prose", { dir: "auto" });
  let reply, shown;

  function show(text, nodes) {
    shown = text;
    fill(element, nodes ? nodes.map(draw) : h("p.plain", {}, text));
  }

  const parse = coalesced(async () => {
    const [asked, text] = [reply, reply.text];
    const { nodes } = await call("POST", "v1/markdown", { body: { text } }).catch(() => ({}));
    if (nodes) parsed.set(asked, { text, nodes });
    if (asked === reply) show(text, nodes);
  }, 80);

  function update(now) {
    if (now === reply && now.text === shown) return;
    const known = parsed.get(now);
    if (now !== reply) show(now.text, known?.text === now.text && known.nodes);
    reply = now;
    if (now.text && known?.text !== now.text) parse();
  }

  return [element, update];
}
