// Builds the page from nodes. No string is ever parsed as HTML, so remembered text stays text.

export const byId = (id) => document.getElementById(id);

const shown = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** h("p.note", {title: "…"}, "text", node). The properties are optional; falsy children are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(node, children.shift());
  node.append(...shown(children));
  return node;
}

export function fill(parent, ...children) {
  parent.replaceChildren(...shown(children));
}

/**
 * Puts a new copy of a template in `slot`, and gives its elements by id: `newSession` is
 * #new-session. Whoever holds the last copy's elements can no longer change the page.
 */
export function mount(templateId, slot) {
  fill(slot, document.importNode(byId(templateId).content, true));
  const name = ({ id }) => id.replace(/-(.)/g, (_, letter) => letter.toUpperCase());
  return Object.fromEntries([...slot.querySelectorAll("[id]")].map((node) => [name(node), node]));
}

export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  use.setAttribute("href", `#i-${name}`);
  svg.ariaHidden = "true";
  svg.append(use);
  return svg;
}

export function iconButton(name, title, subject, onclick) {
  return h(
    `button.icon.${name}`,
    { title, ariaLabel: `${title}: ${subject.slice(0, 80)}`, onclick },
    icon(name),
  );
}

export const rowOf = (list, id) => [...list.children].find((row) => row.dataset.id === id);

/**
 * Notes where the focus is, and returns a function that puts it back if it has been lost.
 * If its row is gone by then, it goes to the row that took its place, or else to its panel.
 */
export function noteFocus() {
  const focused = document.activeElement;
  const [row, panel] = [focused.closest("[data-id]"), focused.closest(".panel")];
  const list = row?.parentElement;
  const position = row && [...list.children].indexOf(row);
  const heir = () => {
    const next = rowOf(list, row.dataset.id) ?? list.children[position] ?? list.lastElementChild;
    const buttons = [...(next?.querySelectorAll("button") ?? [])];
    return buttons.find((button) => button.className === focused.className) ?? next;
  };
  return () => {
    if (document.activeElement !== document.body) return;
    const target = focused.isConnected && !focused.hidden ? focused : (row && heir()) || panel;
    target?.focus({ preventScroll: true });
  };
}

const drawnFrom = new WeakMap();

/** Redraws only the items that changed, and keeps the focus. Returns the rows that it drew. */
export function syncList(list, items, draw) {
  const restoreFocus = noteFocus();
  const wanted = new Map(items.map((item) => [JSON.stringify(item), item]));
  const kept = new Map([...list.children].map((row) => [drawnFrom.get(row), row]));
  for (const [key, row] of kept) if (!wanted.has(key)) row.remove();
  const drawn = [];
  let next = list.firstElementChild;
  for (const [key, item] of wanted) {
    const row = kept.get(key) ?? draw(item);
    if (!kept.has(key)) {
      row.tabIndex = -1;
      row.dataset.id = item.id;
      drawnFrom.set(row, key);
      drawn.push(row);
    }
    if (row === next) next = row.nextElementSibling;
    else list.insertBefore(row, next);
  }
  restoreFocus();
  return drawn;
}
