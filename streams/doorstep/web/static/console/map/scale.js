// What a cell's colour stands for.

import { count, percent, spaced, span } from "../format.js";

/** @import { Hotspot } from "../../shared/types.js" */
/** @import { Layer } from "../queries.js" */
/**
 * @typedef {object} Measure
 * @property {string} name
 * @property {(label: string) => string} title
 * @property {(cell: Hotspot, label: string) => number} value
 * @property {(value: number) => string} format
 */

// Steps are multiples of the average, so an ordinary day looks calm and not red at the top.
const MULTIPLES = [0.9, 1.25, 2, 3];

/** @type {Measure} */
const ORDERS = {
  name: "Orders",
  title: () => "Orders",
  value: (cell) => cell.orders,
  format: count,
};

/** @type {Record<string, Measure>} */
export const MEASURES = {
  rate: {
    name: "Defect rate",
    title: (label) => `Rate of “${spaced(label)}” per delivery`,
    value: (cell, label) => cell.labels[label]?.rate ?? 0,
    format: percent,
  },
  risk: {
    name: "Predicted risk",
    title: (label) => `Predicted “${spaced(label)}” per order`,
    value: (cell, label) => (cell.labels[label]?.predicted ?? 0) / (cell.orders || 1),
    format: percent,
  },
  orders: ORDERS,
};

/** @typedef {ReturnType<typeof makeScale>} Scale */

/**
 * @param {number | undefined} average the whole shop's
 * @param {Layer} layer
 */
export function makeScale(average, { measure, label, window }) {
  const { title, value, format } = MEASURES[measure] ?? ORDERS;
  const steps = MULTIPLES.map((multiple) => Number((multiple * (average || 0.01)).toPrecision(2)));
  return {
    title: `${title(label)}, last ${span(window)}`,
    steps: [0, ...steps].map(format),
    /** @param {Hotspot} cell */
    format: (cell) => format(value(cell, label)),
    /** @param {Hotspot} cell */
    level: (cell) => steps.filter((step) => value(cell, label) >= step).length,
  };
}
