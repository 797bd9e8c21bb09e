// What a cell's colour stands for.

import { count, percent, spaced } from "./dom.js";

export const COLOURS = ["#cfe0d8", "#f8e8a6", "#fbc979", "#f08c4a", "#c9372f"];
// Steps are multiples of the average, so an ordinary day looks calm and not red at the top.
const MULTIPLES = [0.9, 1.25, 2, 3];

/** Each measure's value in a cell, and how much that cell weighs in the average. */
const MEASURES = {
  rate: {
    title: (label) => `Rate of “${spaced(label)}” per delivery`,
    value: (cell, label) => cell.labels[label]?.rate ?? 0,
    weight: (cell) => cell.deliveries,
    format: percent,
  },
  risk: {
    title: (label) => `Predicted “${spaced(label)}” per order`,
    value: (cell, label) => (cell.labels[label]?.predicted ?? 0) / (cell.orders || 1),
    weight: (cell) => cell.orders,
    format: percent,
  },
  orders: {
    title: () => "Orders",
    value: (cell) => cell.orders,
    weight: () => 1,
    format: count,
  },
};

export function makeScale(cells, measureName, label) {
  const { title, value, weight, format } = MEASURES[measureName];
  const sum = (part) => cells.reduce((total, cell) => total + part(cell), 0);
  const average = sum((cell) => weight(cell) * value(cell, label)) / sum(weight) || 0.01;
  const steps = MULTIPLES.map((multiple) => Number((multiple * average).toPrecision(2)));
  return {
    title: title(label),
    steps: [0, ...steps].map(format),
    value: (cell) => value(cell, label),
    format: (cell) => format(value(cell, label)),
    level: (cell) => steps.filter((step) => value(cell, label) >= step).length,
  };
}
