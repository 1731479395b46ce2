// Players' text only ever becomes a text node, so no name or line can be markup.

/** @param {string} selector */
export function element(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/** @type {(tag: string, className: string, ...children: (Node | string)[]) => HTMLElement} */
export function make(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/**
 * Adds a row to a list, and drops its oldest past `limit`.
 * @type {(selector: string, row: Node, limit: number) => void}
 */
export function addRow(selector, row, limit) {
  const list = element(selector);
  list.append(row);
  if (list.children.length > limit) {
    list.firstElementChild?.remove();
  }
}
