// Small things that several views have.

import { h, update } from "./dom.js";
import { ago, time } from "./format.js";

const TONES = {
  good: ["delivered", "kept", "ok", "changed", "made", "split", "closed"],
  bad: ["dead", "failed", "rejected", "open"],
  warn: ["waiting", "held", "recovered", "paused", "half_open", "superseded", "discarded"],
};

export function badge(state, text = state.replaceAll("_", " ")) {
  return h(
    "span.badge",
    { class: Object.keys(TONES).find((it) => TONES[it].includes(state)) },
    text,
  );
}

export const when = (ms) => h("time", { title: time(ms) }, ago(ms));

export const empty = (title, ...advice) => h("div.empty", h("h2", title), h("p", advice));

export const card = (title, ...content) => h("section.card", title && h("h2", title), content);

/** `rows` are pairs of a name and a value. One without a value is left out. */
export function facts(...rows) {
  const given = rows.filter((row) => row && [row[1]].flat().some((it) => it || it === 0));
  return h(
    "dl.facts",
    given.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
}

/** A heading that starts with ">" is that of numbers. A row is its attributes and its cells. */
export function table(headings, rows) {
  const align = (at) => ({ class: headings[at].startsWith(">") && "number" });
  const head = h(
    "tr",
    headings.map((it, at) => h("th", align(at), it.replace(">", ""))),
  );
  const row = ([attributes, ...cells]) =>
    h(
      "tr",
      attributes,
      cells.map((it, at) => h("td", align(at), it)),
    );
  return h("div.scroll", h("table", h("thead", head), h("tbody", rows.map(row))));
}

export const button = (text, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, text);

/** A form of one field, whose text `search` gets. */
export function searchForm(label, value, search, action = "Search") {
  const onsubmit = (event) => {
    event.preventDefault();
    search(event.target.elements.text.value);
  };
  const field = { name: "text", type: "search", value, placeholder: label, "aria-label": label };
  return h(
    "form.search",
    { role: "search", onsubmit },
    h("input", { ...field, "data-key": value }),
    h("button", action),
  );
}

let toastTimer;

export function toast(text, tone) {
  const place = document.getElementById("toast");
  update(place, h("p", { class: tone }, text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => update(place, []), tone === "bad" ? 15_000 : 6000);
}

/** Gives whether the user chose `action`. */
export function confirmed(question, consequence, action) {
  const choices = h(
    "form.actions",
    { method: "dialog" },
    h("button", "Cancel"),
    h("button.danger", { value: "yes" }, action),
  );
  const dialog = h(
    "dialog",
    { "aria-label": question },
    h("h2", question),
    h("p", consequence),
    choices,
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}
