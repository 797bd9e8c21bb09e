// What the console shows lives in the URL's fragment, which no server or proxy ever sees.

const FIELDS = /** @type {const} */ ([
  "tab",
  "alert",
  "cell",
  "order",
  "filter",
  "measure",
  "label",
  "window",
  "at",
]);
const NO_SELECTION = { alert: "", cell: "", order: "" };

/** @typedef {Record<(typeof FIELDS)[number], string>} View an absent field is empty */
/** @typedef {{lat: number, lon: number, zoom: number}} Position */

/** @returns {View} */
export function currentView() {
  const fields = new URLSearchParams(location.hash.slice(1));
  return /** @type {View} */ (
    Object.fromEntries(FIELDS.map((name) => [name, fields.get(name) ?? ""]))
  );
}

/** @param {Partial<View>} changes */
export function linkTo(changes) {
  const fields = Object.entries({ ...currentView(), ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(fields)}`.replaceAll("%2C", ",");
}

/**
 * A link without a position, so that the map goes to what it selects.
 * @param {Partial<View>} selection
 */
export const linkToSelect = (selection) => linkTo({ ...NO_SELECTION, at: "", ...selection });

/** @param {string} tab */
export const linkToTab = (tab) => linkTo({ ...NO_SELECTION, filter: "", tab });

/**
 * Adds a step to the browser's history.
 * @param {string} link
 */
export function go(link) {
  location.hash = link;
}

/** @param {Partial<View>} changes these get no step of their own in the history */
export function amend(changes) {
  history.replaceState(null, "", linkTo(changes));
}

/** @param {Position} position */
export const formatPosition = ({ lat, lon, zoom }) =>
  `${lat.toFixed(5)},${lon.toFixed(5)},${zoom.toFixed(2)}`;

/**
 * @param {string} text
 * @returns {Position | null}
 */
export function parsePosition(text) {
  const [lat = Number.NaN, lon = Number.NaN, zoom = Number.NaN] = text.split(",").map(Number);
  return Math.abs(lat) <= 90 && Math.abs(lon) <= 180 && zoom >= 0 ? { lat, lon, zoom } : null;
}
