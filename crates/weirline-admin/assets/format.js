// Numbers and times in words.

const WHOLE = new Intl.NumberFormat("en");
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const count = (number) => WHOLE.format(number);
export const short = (number) => SHORT.format(number);
export const counted = (number, thing) => `${count(number)} ${thing}${number === 1 ? "" : "s"}`;
export const time = (ms) => TIME.format(ms);

export function duration(seconds) {
  if (seconds == null) return "–";
  const units = [
    [3600, "h"],
    [60, "min"],
    [1, "s"],
    [1e-3, "ms"],
    [1e-6, "µs"],
    [1e-9, "ns"],
  ];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? units.at(-1);
  return `${Number((seconds / size).toPrecision(seconds / size < 10 ? 2 : 3))} ${unit}`;
}

export function percent(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  if (share > 0 && share < 0.1) return "under 0.1%";
  return `${share < 10 ? Number(share.toFixed(1)) : Math.floor(share)}%`;
}

export function ago(ms) {
  const seconds = Math.round((Date.now() - ms) / 1000);
  if (seconds < 2) return "just now";
  if (seconds < 60) return `${seconds} s ago`;
  return seconds < 3600 ? `${Math.floor(seconds / 60)} min ago` : time(ms);
}

export const cut = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);
