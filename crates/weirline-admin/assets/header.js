// The bar at the top: where one is, the pipeline's views, and the theme.

import { served, token } from "./api.js";
import { h } from "./dom.js";
import { short } from "./format.js";
import { badge, button } from "./parts.js";
import { link } from "./route.js";

const THEME = "weirline theme";
const root = document.documentElement;
if (localStorage.getItem(THEME)) root.dataset.theme = localStorage.getItem(THEME);

export function header(page, route, needsLogin, isDown) {
  const isDark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  const switchTheme = () => {
    localStorage.setItem(THEME, (root.dataset.theme = isDark ? "light" : "dark"));
    page.render();
  };
  const signOut = () => {
    token.forget();
    location.reload();
  };
  const isInside = page.server && route.pipeline && !needsLogin;
  return [
    h(
      "div.bar",
      h(
        "a.brand",
        { href: link() },
        h("img", { src: new URL("icon.svg", import.meta.url), alt: "" }),
        "Weirline",
      ),
      isInside && [h("span.muted", { "aria-hidden": true }, "/"), h("h1", route.pipeline)],
      isInside && page.stats?.paused && badge("paused"),
      h("span.spacer"),
      page.server && !isDown && h("span.live", "Live"),
      button(isDark ? "Light" : "Dark", switchTheme, {
        class: "quiet",
        "aria-label": `Switch to the ${isDark ? "light" : "dark"} theme`,
      }),
      token.get() && !needsLogin && button("Sign out", signOut, { class: "quiet" }),
    ),
    isInside && h("div.bar.tabs", tabs(page, route), h("span.spacer"), page.stats && pause(page)),
  ];
}

function tabs({ server, stats }, { pipeline, view }) {
  const number = (value, tone) => value > 0 && h("span.badge", { class: tone }, short(value));
  const views = server.is_server
    ? [
        ["graph", "Graph"],
        ["documents", "Documents"],
        ["workers", "Backlog", number(stats?.pending)],
        ["dead", "Dead letters", number(stats?.dead, "bad")],
        ["file", "Pipeline file"],
      ]
    : [
        ["graph", "Graph"],
        ["runs", "Runs"],
      ];
  const tab = ([own, ...text]) =>
    h("a", { href: link({ pipeline, view: own }), "aria-current": own === view && "page" }, text);
  return h("nav", { "aria-label": "Views" }, views.map(tab));
}

function pause(page) {
  const { name, paused } = page.stats;
  return button(
    paused ? "Resume" : "Pause",
    page.act(async () => {
      await served(name, paused ? "resume" : "pause", { body: "" });
      return paused ? "Resumed." : "Paused. Documents are still accepted, and wait.";
    }),
    { class: paused && "primary" },
  );
}
