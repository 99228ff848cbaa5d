// Tries the file in the editor on one document.

import { served, unlessMissing } from "./api.js";
import { h } from "./dom.js";
import { badge, button, card } from "./parts.js";
import { traceView } from "./trace.js";

export function trial(page) {
  let sample, result;

  /** The document that the address names, or else a dead letter, or the one that finished last. */
  async function firstSample({ pipeline, id, sequence }) {
    const letter = async () =>
      (await served(pipeline, "dead/search", { body: { most: 1 } })).letters[0];
    const latest = async () => (await served(pipeline, "recent")).documents[0];
    const named = id ? { id, sequence } : ((await letter()) ?? (await latest()));
    const query = { id: named?.id, sequence: named?.sequence };
    const history =
      named && (await unlessMissing(served(pipeline, "history", { query, exact: true })));
    return JSON.stringify(history?.versions[0].original ?? { id: "sample" }, null, 2);
  }

  async function run(pipeline, text, document, chosen = {}) {
    // The document goes as it was typed, so that its numbers keep their spelling.
    const ask = (more) =>
      served(pipeline, "try", {
        body: `${JSON.stringify({ text, ...more }).slice(0, -1)},"document":${document}}`,
        exact: true,
      });
    try {
      JSON.parse(document);
      const trace = chosen.field || chosen.child ? result.trace : await ask();
      result = { text, document, chosen, trace, chain: chosen.field && (await ask(chosen)) };
    } catch (problem) {
      result = {
        text,
        document,
        failure:
          problem instanceof SyntaxError
            ? `The sample is not JSON: ${problem.message}`
            : problem.message,
      };
    }
    page.render();
  }

  return {
    async load(route) {
      sample ??= await firstSample(route);
    },
    render({ pipeline }, text) {
      const { trace, failure, chosen, chain } = result ?? {};
      const isStale = result && (result.text !== text || result.document !== sample);
      const words = {
        kept: "would be delivered",
        split: "would be split",
        discarded: "would be discarded",
        rejected: "would be a dead letter",
      };
      const oninput = (event) => {
        sample = event.target.value;
        page.render();
      };
      return [
        card(
          null,
          h(
            "div.title",
            h("h2", "Try it on a document"),
            h("span.muted", "No output and no worker is touched."),
            h("span.spacer"),
            button("Try", () => run(pipeline, text, sample), { class: "primary" }),
          ),
          h(
            "textarea.sample",
            { "aria-label": "Sample document", spellcheck: "false", rows: 8, oninput },
            sample,
          ),
          h(
            "div.outcome",
            { "aria-live": "polite" },
            failure && h("p.notice.bad", failure),
            trace && h("p", badge(trace.fate, words[trace.fate]), " ", trace.cause),
            isStale && h("p.muted", "The file or the sample has changed since. Try again."),
          ),
        ),
        trace &&
          traceView(trace, chosen, chain, (picked) =>
            run(pipeline, result.text, result.document, picked),
          ),
      ];
    },
  };
}
