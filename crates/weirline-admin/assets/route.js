// All that a view shows is in the address after "#", so that a link can be shared.

export function current() {
  const [path, query] = location.hash.slice(2).split(/\?(.*)/s);
  const [pipeline, view] = path.split("/").map(decoded);
  const parameters = Object.fromEntries(new URLSearchParams(query));
  return {
    ...parameters,
    pipeline: pipeline || null,
    view: pipeline ? view || "graph" : "overview",
  };
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function link({ pipeline, view = "graph", ...parameters } = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  const query = given.length ? `?${new URLSearchParams(given)}` : "";
  return pipeline ? `#/${encodeURIComponent(pipeline)}/${view}${query}` : "#/";
}

export function go(route) {
  location.hash = link(route);
}
