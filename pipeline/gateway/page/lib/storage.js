// What this browser keeps. It may refuse or be full, and the page then works without.

export function recall(name, store = "localStorage") {
  try {
    return JSON.parse(window[store].getItem(`afterturn:${name}`));
  } catch {
    return null;
  }
}

/** Null removes it. Returns whether it was kept. */
export function remember(name, value, store = "localStorage") {
  try {
    if (value === null) window[store].removeItem(`afterturn:${name}`);
    else window[store].setItem(`afterturn:${name}`, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}
