// A text area with line numbers, which marks the lines that have mistakes.

import { h } from "./dom.js";

const TOKENS = /((?:^|\s)#.*)|('(?:[^']|'')*'|"(?:\\.|[^"\\])*")|([\w-]+(?=:(?:\s|$)))/g;

/** `marks` are problems with a `line`, a `column` and a `tone`. Without `oninput` it is read-only. */
export function editor(key, text, marks, oninput) {
  const byLine = new Map(marks.map((mark) => [mark.line, mark]));
  const lines = text.split("\n").map((line, at) => {
    const mark = byLine.get(at + 1);
    return h(
      "div",
      { class: mark?.tone, "data-line": at + 1 },
      mark ? underlined(line, mark.column) : coloured(line),
    );
  });
  const field = {
    "aria-label": "Pipeline file",
    "aria-describedby": "verdict",
    "aria-invalid": marks.some((it) => it.tone === "bad"),
    spellcheck: "false",
    autocapitalize: "off",
    readonly: !oninput,
    oninput,
    onkeydown: keepIndentation,
  };
  // The text is drawn under the area, which is transparent and has just its size.
  return h(
    "div.editor",
    { "data-key": key },
    h("div.lines", { "aria-hidden": true }, lines),
    h("textarea", field, text),
  );
}

function coloured(line) {
  const kinds = [null, "comment", "quoted", "key"];
  return line
    .split(TOKENS)
    .map((part, at) => part && (at % 4 ? h(`span.${kinds[at % 4]}`, part) : part));
}

function underlined(line, column) {
  const characters = [...line];
  const [before, rest] = [
    characters.slice(0, column - 1).join(""),
    characters.slice(column - 1).join(""),
  ];
  const word = rest.match(/^[^\s,:}\]]*/)[0] || rest.slice(0, 1);
  return [before, h("mark", word), rest.slice(word.length)];
}

function keepIndentation(event) {
  const { value, selectionStart, readOnly } = event.target;
  if (event.key !== "Enter" || event.isComposing || readOnly) return;
  const indentation = value.slice(0, selectionStart).split("\n").at(-1).match(/^ */)[0];
  // Unlike setting the value, this can be undone.
  if (document.execCommand("insertText", false, `\n${indentation}`)) event.preventDefault();
}

/** Puts the cursor at a line and a column, both from 1. */
export function jumpTo({ line, column }) {
  const area = document.querySelector(".editor textarea");
  const offset = area.value
    .split("\n")
    .slice(0, line - 1)
    .reduce((sum, it) => sum + it.length + 1, column - 1);
  area.setSelectionRange(offset, offset);
  area.focus({ preventScroll: true });
  document.querySelector(`.editor [data-line="${line}"]`)?.scrollIntoView({ block: "center" });
}
