// Makes elements and brings the page up to date. Text only ever becomes text nodes.

const SVG = new Set(["svg", "path"]);

/** `name` is a tag with any classes, as in "p.note". The attributes may be left out. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.kind = name;
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key === "class") classes.push(...[value].flat().filter(Boolean));
    // The content security policy allows styles only through the object model.
    else if (key === "style") Object.assign(element.style, value);
    else if (key.startsWith("on")) element[key] = (element.handlers ??= {})[key] = value;
    else if (value === true) element.setAttribute(key, key.startsWith("aria-") ? "true" : "");
    else if (value !== false && value != null) element.setAttribute(key, value);
  }
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const child of nodes(children)) element.append(child);
  return element;
}

function nodes(children) {
  const shown = [children].flat(Infinity).filter((it) => it != null && it !== false && it !== "");
  return shown.map((it) => (it instanceof Node ? it : document.createTextNode(it)));
}

/** Changes only what differs, so that focus, typing, selection and scrolling outlast an update. */
export function update(parent, children) {
  const wanted = nodes(children);
  const key = (node) => `${node.kind ?? node.nodeName} ${node.dataset?.key}`;
  const spare = Map.groupBy(parent.childNodes, key);
  const kept = wanted.map((node) => spare.get(key(node))?.shift());
  for (const unused of spare.values()) unused.forEach((node) => node.remove());
  let next = parent.firstChild;
  wanted.forEach((node, at) => {
    if (kept[at]) copy(node, kept[at]);
    if (kept[at] && kept[at] === next) next = next.nextSibling;
    else parent.insertBefore(kept[at] ?? node, next);
  });
}

function copy(from, to) {
  if (from === to) return;
  if (from.nodeType === Node.TEXT_NODE) {
    if (to.data !== from.data) to.data = from.data;
    return;
  }
  for (const name of new Set([...to.getAttributeNames(), ...from.getAttributeNames()])) {
    const value = from.getAttribute(name);
    if (name === "open" || to.getAttribute(name) === value) continue;
    if (name === "style") to.style.cssText = from.style.cssText;
    else if (value === null) to.removeAttribute(name);
    else to.setAttribute(name, value);
  }
  for (const name in { ...to.handlers, ...from.handlers }) to[name] = from.handlers?.[name] ?? null;
  to.handlers = from.handlers;
  update(to, [...from.childNodes]);
}
