// Builds the page from nodes. No string is ever parsed as HTML, so remembered text stays text.

export const byId = (id) => document.getElementById(id);

const shown = (children) => children.flat().filter((child) => child || child === 0);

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
    "button.icon",
    { title, ariaLabel: `${title}: ${subject.slice(0, 80)}`, onclick },
    icon(name),
  );
}

const drawnFrom = new WeakMap();

/** Redraws only the items that changed, so the others keep their focus. Returns the new nodes. */
export function syncList(list, items, draw) {
  const kept = new Map([...list.children].map((node) => [drawnFrom.get(node), node]));
  const keys = items.map((item) => JSON.stringify(item));
  for (const [key, node] of kept) if (!keys.includes(key)) node.remove();
  const added = [];
  keys.forEach((key, position) => {
    const node = kept.get(key) ?? draw(items[position]);
    if (!kept.has(key)) added.push(node);
    drawnFrom.set(node, key);
    if (list.children[position] !== node) list.insertBefore(node, list.children[position] ?? null);
  });
  return added;
}

export function announce(text) {
  byId("announcer").textContent = text;
}
