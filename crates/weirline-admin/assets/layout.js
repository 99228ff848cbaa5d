// Lays a graph out in rows, in running order, within a width.
//
// An edge that skips rows gets a lane in each, so it never crosses a box. Edges of one bundle share
// their lanes, which keeps an input that sixty stages read to one line.

export const BOX = { width: 212, height: 78 };
const GAP = { row: 38, box: 16, lane: 7 };

/** `nodes` are in order, with `key` and perhaps `startsRow`. An edge is `from`, `to` and `bundle`. */
export function layout(nodes, edges, width) {
  const perRow = Math.max(1, Math.floor((width - 60) / (BOX.width + GAP.box)));
  const rows = [];
  const boxes = new Map();
  const incoming = Map.groupBy(edges, (edge) => edge.to);
  for (const node of nodes) {
    const last = rows.length - 1;
    const readsLast = incoming.get(node.key)?.some((edge) => boxes.get(edge.from)?.row === last);
    if (last < 0 || node.startsRow || readsLast || rows[last].length >= perRow) rows.push([]);
    const box = { row: rows.length - 1, width: BOX.width, above: new Set(), isBox: true };
    rows.at(-1).push(box);
    boxes.set(node.key, box);
  }

  const lanes = new Map();
  const routes = edges.map((edge) => {
    const [from, to] = [boxes.get(edge.from), boxes.get(edge.to)];
    const stops = [from];
    for (let row = from.row + 1; row < to.row; row++) {
      const key = `${row} ${edge.bundle}`;
      if (!lanes.has(key)) {
        lanes.set(key, { row, width: 0, above: new Set() });
        rows[row].push(lanes.get(key));
      }
      stops.push(lanes.get(key));
    }
    stops.push(to);
    stops.slice(1).forEach((stop, at) => stop.above.add(stops[at]));
    return { edge, stops };
  });

  const packed = (row) =>
    row.reduce((sum, it) => sum + (it.isBox ? BOX.width + GAP.box : GAP.lane), GAP.box);
  const needed = Math.max(width, ...rows.map(packed));
  rows.forEach((row) => place(row, needed));
  const top = (item) => item.row * (BOX.height + GAP.row);
  const curve = (from, to) => {
    const [start, end] = [top(from) + BOX.height, top(to)];
    const middle = (start + end) / 2;
    return `M${from.x},${start}C${from.x},${middle} ${to.x},${middle} ${to.x},${end}${to.isBox ? "" : `v${BOX.height}`}`;
  };
  return {
    width: needed,
    height: rows.length * (BOX.height + GAP.row) - GAP.row,
    corner: (key) => ({ x: boxes.get(key).x - BOX.width / 2, y: top(boxes.get(key)) }),
    lines: routes.map(({ edge, stops }) => ({
      edge,
      pieces: stops.slice(1).map((to, at) => curve(stops[at], to)),
    })),
  };
}

/** How far each item's middle lies from the first one's, when they are packed. */
function offsets(row) {
  let sum = 0;
  return row.map((item, at) => {
    const before = row[at - 1];
    if (before)
      sum += (before.width + item.width) / 2 + (before.isBox || item.isBox ? GAP.box : GAP.lane);
    return sum;
  });
}

/** Puts each item as near below its sources as its neighbours allow. Boxes keep their order. */
function place(row, width) {
  const mean = (items) => items.reduce((sum, it) => sum + it.x, 0) / items.length;
  for (const item of row) {
    const above = [...item.above];
    const ownLane = !item.isBox && above.find((it) => !it.isBox);
    item.x = ownLane ? ownLane.x : above.length ? mean(above) : width / 2;
  }
  const boxes = row.filter((it) => it.isBox);
  boxes
    .map((it) => it.x)
    .sort((a, b) => a - b)
    .forEach((x, at) => (boxes[at].x = x));
  row.sort((a, b) => a.x - b.x);

  // Neighbours that would overlap move as one block, to the mean of what they want.
  const packed = offsets(row);
  const blocks = [];
  row.forEach((item, at) => {
    const weight = item.isBox ? 1 : 3;
    let block = { first: at, sum: (item.x - packed[at]) * weight, weight };
    while (blocks.length && blocks.at(-1).sum / blocks.at(-1).weight > block.sum / block.weight) {
      const before = blocks.pop();
      block = {
        first: before.first,
        sum: before.sum + block.sum,
        weight: before.weight + block.weight,
      };
    }
    blocks.push(block);
  });
  const [least, most] = [row[0].width / 2 + 2, width - packed.at(-1) - row.at(-1).width / 2 - 2];
  row.forEach((item, at) => {
    const block = blocks.findLast((it) => it.first <= at);
    item.x = Math.round(Math.max(least, Math.min(most, block.sum / block.weight)) + packed[at]);
  });
}
