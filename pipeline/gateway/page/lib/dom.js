// Building elements. A string only ever becomes a text node.

const present = (children) => children.flat(Infinity).filter((child) => child instanceof Node || child);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** `h("p.note", {onclick}, "text", condition && child)`. Children that are falsy are left out. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = build(document.createElement(tag), attributes, children);
  if (classes.length) element.classList.add(...classes);
  return element;
}

export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

const drawn = new WeakMap();
const CONTROLS = "a, button, input";

/** Shows `items` in `parent`, drawing only those that changed, so that focus and selection survive. */
export function reconcile(parent, items, keyOf, draw) {
  const before = drawn.get(parent) ?? new Map();
  const after = new Map();
  let refocus;
  for (const item of items) {
    const [key, state] = [keyOf(item), JSON.stringify(item)];
    const old = before.get(key);
    const next = old?.state === state ? old : { state, element: draw(item) };
    if (old && next !== old && old.element.contains(document.activeElement)) {
      const place = [...old.element.querySelectorAll(CONTROLS)].indexOf(document.activeElement);
      refocus = next.element.querySelectorAll(CONTROLS)[place];
    }
    after.set(key, next);
  }
  for (const [key, old] of before) if (after.get(key) !== old) old.element.remove();
  let place = parent.firstChild;
  for (const { element } of after.values()) {
    if (element === place) place = place.nextSibling;
    else parent.insertBefore(element, place);
  }
  drawn.set(parent, after);
  refocus?.focus({ preventScroll: true });
}

/** Like `reconcile`, for one value. */
export function redraw(parent, value, draw) {
  reconcile(parent, value ? [value] : [], () => 0, draw);
}

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Runs one at a time, with a pause between. Calls that come meanwhile make one more run, and wait for it. */
export function coalesced(work, pause) {
  let last = Promise.resolve();
  let next = null;
  return () => {
    next ??= last.then(() => {
      next = null;
      return work();
    });
    last = next.catch(() => {}).then(() => sleep(pause));
    return next;
  };
}
