// The pipeline file: its versions, and editing, trying and applying the next.

import { served } from "./api.js";
import { h } from "./dom.js";
import { editor, jumpTo } from "./editor.js";
import { counted } from "./format.js";
import { badge, button, card, confirmed, when } from "./parts.js";
import { go, link } from "./route.js";
import { trial } from "./trial.js";

const CHECK_AFTER_MS = 300;

/** By pipeline, so that an edit outlasts a look at another view. */
const drafts = new Map();
addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());

export function file(page) {
  let versions, shown, timer;
  /** Raised when the text area is to start over. */
  let edition = 0;
  const tried = trial(page);
  const draftOf = (route) => (isOld(route) ? null : drafts.get(route.pipeline));
  const isOld = (route) => route.version && Number(route.version) !== versions[0].version;

  const isOvertaken = (draft) => draft.based_on !== versions[0].version;

  function edit(pipeline, typed) {
    // A text area has only line feeds.
    if (typed === shown.text.replaceAll("\r\n", "\n")) drafts.delete(pipeline);
    else
      drafts.set(pipeline, {
        based_on: shown.version,
        ...drafts.get(pipeline),
        text: typed,
        isChecked: false,
      });
    clearTimeout(timer);
    timer = setTimeout(() => check(pipeline).then(page.render), CHECK_AFTER_MS);
    page.render();
  }

  async function check(pipeline) {
    const draft = drafts.get(pipeline);
    if (!draft || draft.isChecked) return;
    try {
      const { warnings } = await served(pipeline, "check", { body: { text: draft.text } });
      draft.marks = warnings.map((it) => ({ ...it, message: it.error, tone: "warn" }));
    } catch (problem) {
      if (![413, 422].includes(problem.status)) return;
      draft.marks = [
        { line: problem.line, column: problem.column, message: problem.message, tone: "bad" },
      ];
    }
    draft.isChecked = true;
  }

  function drop(pipeline) {
    drafts.delete(pipeline);
    edition++;
  }

  async function apply(pipeline) {
    const { text, based_on } = drafts.get(pipeline);
    const { version } = await served(pipeline, "versions", { body: { text, based_on } });
    drop(pipeline);
    document.getElementById("view").focus({ preventScroll: true });
    return `Version ${version} has taken over.`;
  }

  async function rollBack(route) {
    const to = shown.version;
    if (
      !(await confirmed(
        `Roll back to version ${to}?`,
        "Its file becomes the next version, and takes over at once.",
        "Roll back",
      ))
    )
      return null;
    const { version } = await served(route.pipeline, "rollback", { body: { to } });
    drop(route.pipeline);
    go({ ...route, version: null });
    return `Version ${version} has taken over, with the file of version ${to}.`;
  }

  function actions(route, draft) {
    if (isOld(route))
      return button(
        "Roll back to this version",
        page.act(() => rollBack(route)),
        { class: "primary" },
      );
    const isValid =
      draft?.isChecked && !isOvertaken(draft) && !draft.marks.some((it) => it.tone === "bad");
    return [
      draft &&
        button(
          "Undo my changes",
          page.act(() => drop(route.pipeline)),
        ),
      button(
        "Apply",
        page.act(() => apply(route.pipeline)),
        { class: "primary", disabled: !isValid },
      ),
    ];
  }

  function verdict(route, draft) {
    const { dead } = page.stats;
    if (isOld(route)) return h("p.notice", "This is an earlier version, which cannot be edited.");
    if (!draft)
      return h(
        "p.notice",
        "This version is running. Edit it, and mistakes show as you type. ",
        dead > 0 &&
          h(
            "a",
            { href: link({ pipeline: route.pipeline, view: "dead" }) },
            `${counted(dead, "dead letter")} can be replayed on it.`,
          ),
      );
    const mark = (it) =>
      h(
        "p.notice",
        { class: it.tone },
        it.line && button(`Line ${it.line}`, () => jumpTo(it), { class: "field" }),
        it.line && ": ",
        it.message,
      );
    return [
      isOvertaken(draft) &&
        h(
          "p.notice.warn",
          `Version ${versions[0].version} has been applied since you began. Copy your changes, undo them, and make them again on it.`,
        ),
      draft.marks?.length
        ? draft.marks.map(mark)
        : h(
            "p.notice",
            { class: draft.isChecked && "good" },
            draft.isChecked ? "The file is valid." : "Checking…",
          ),
    ];
  }

  return {
    async load(route) {
      if (versions?.[0].version !== page.stats.version)
        ({ versions } = await served(route.pipeline, "versions"));
      const wanted = Number(route.version ?? versions[0].version);
      if (shown?.version !== wanted) shown = await served(route.pipeline, `versions/${wanted}`);
      await Promise.all([check(route.pipeline), tried.load(route)]);
    },
    render(route) {
      const draft = draftOf(route);
      const text = draft?.text ?? shown.text;
      const oninput = !isOld(route) && ((event) => edit(route.pipeline, event.target.value));
      const item = (it, at) =>
        h(
          "a.stage",
          {
            href: link({ ...route, version: at ? it.version : null }),
            "aria-current": it.version === shown.version,
          },
          h("span", `Version ${it.version}`, h("small", `${it.source}, `, when(it.applied_at))),
          at === 0 && badge("ok", "running"),
        );
      return [
        h(
          "div.split",
          card(
            null,
            h(
              "div.title",
              h("h2", `Version ${draft?.based_on ?? shown.version}`),
              draft && badge("waiting", "edited"),
              h("span.spacer"),
              h("div.actions", actions(route, draft)),
            ),
            editor(`${shown.version} ${edition}`, text, draft?.marks ?? [], oninput || null),
            h("div.verdict", { id: "verdict", "aria-live": "polite" }, verdict(route, draft)),
          ),
          h(
            "nav.card.groups",
            { "aria-label": "Versions" },
            h("h2", "Versions"),
            versions.slice(0, 100).map(item),
          ),
        ),
        tried.render(route, text),
      ];
    },
  };
}
