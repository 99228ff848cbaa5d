// The last minutes of a pipeline, as small charts.

import { h } from "./dom.js";
import { duration, short } from "./format.js";

const SPAN_MS = 300_000;
/** A point covers this many samples, so that a slow pipeline's line is not all spikes. */
const SMOOTHING = 3;

export function charts({ samples }, unit) {
  const rate = (key) => (from, to) => Math.max(0, to[key] - from[key]) / ((to.at - from.at) / 1000);
  const latency = (from, to) =>
    to.timed > from.timed ? (to.seconds - from.seconds) / (to.timed - from.timed) : null;
  const perSecond = (value) => `${short(value)}/s`;
  return h(
    "div.charts",
    chart(unit, samples, rate("total"), perSecond),
    chart("Failures", samples, rate("failure"), perSecond, "bad"),
    chart("Mean latency", samples, latency, duration, "warn"),
  );
}

function chart(title, samples, measure, words, tone) {
  const points = samples.flatMap((to, at) => {
    const from = samples[Math.max(0, at - SMOOTHING)];
    const value = to.at - from.at >= 500 ? measure(from, to) : null;
    return value == null ? [] : [{ at: to.at, value }];
  });
  const end = samples.at(-1)?.at;
  const span = Math.min(SPAN_MS, Math.max(20_000, end - points[0]?.at || 0));
  const peak = Math.max(0, ...points.map((it) => it.value));
  const x = (point) => (100 - (100 * (end - point.at)) / span).toFixed(2);
  const line = points
    .map((it) => `${x(it)},${(29 - (27 * it.value) / (peak || 1)).toFixed(2)}`)
    .join("L");
  const now = points.at(-1)?.at === end && points.length ? words(points.at(-1).value) : "–";
  const picture = { viewBox: "0 0 100 30", preserveAspectRatio: "none", "aria-hidden": true };
  return h(
    "figure.chart",
    { class: tone },
    h("figcaption", h("span", title), h("strong", now)),
    h(
      "svg",
      picture,
      points.length > 1 && [
        h("path.area", { d: `M${x(points[0])},30L${line}L${x(points.at(-1))},30Z` }),
        h("path.line", { d: `M${line}` }),
      ],
    ),
    h(
      "small",
      points.length
        ? [h("span", `last ${duration(Math.round(span / 1000))} · `), `peak ${words(peak)}`]
        : "nothing measured yet",
    ),
  );
}
