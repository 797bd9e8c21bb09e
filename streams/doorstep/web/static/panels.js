// The lists, the legend and the chosen cell's card.

import { button, byId, capitalized, count, element, fill, moment, percent, spaced } from "./dom.js";
import { edgeMetres } from "./map.js";
import { COLOURS } from "./scale.js";

const HIGHEST = 5;
const MOST_ALERTS = 50;

const placeName = ({ words, cell }) => capitalized(words.slice(0, 3).join(", ")) || `Cell ${cell}`;

function swatch(colour = "") {
  const made = element("span.swatch");
  made.style.background = colour;
  return made;
}

function row(onClick, cell, ...children) {
  const made = button("button", onClick, ...children);
  made.dataset.cell = cell;
  return element("li", made);
}

export function showAlerts(alerts, onChoose) {
  Object.assign(byId("alert-count"), { textContent: alerts.length, hidden: !alerts.length });
  const rows = alerts.slice(0, MOST_ALERTS).map((alert) =>
    row(
      () => onChoose(alert),
      alert.cell,
      swatch(),
      element("strong", placeName(alert)),
      element("span.badge.fix", spaced(alert.label)),
      element(
        "span.quiet",
        `${alert.observed} in ${alert.window}, where ${count(alert.expected)} is normal`,
        element("br"),
        `${count(edgeMetres(alert.resolution) / 500)} km across, since ${moment(alert.opened_at)}`,
      ),
    ),
  );
  fill(byId("alerts"), rows.length ? rows : [element("li.quiet", "None.")]);
}

export function showHighest(cells, scale, onChoose) {
  const highest = cells.toSorted((a, b) => scale.value(b) - scale.value(a)).slice(0, HIGHEST);
  const rows = highest.map((cell) =>
    row(
      () => onChoose(cell.cell),
      cell.cell,
      swatch(COLOURS[scale.level(cell)]),
      element("span", placeName(cell)),
      element("strong", scale.format(cell)),
    ),
  );
  fill(byId("highest"), rows.length ? rows : [element("li.quiet", "None yet.")]);
}

export function showLegend(scale, window, visible) {
  const steps = scale.steps.map((step, level) => {
    const made = element("li", element("span", step));
    made.style.color = COLOURS[level];
    return made;
  });
  byId("legend").hidden = !visible;
  fill(byId("legend"), [
    element("strong", `${scale.title}, last ${window}`),
    element("ul.ramp", steps),
    element("span.quiet.outline", "Open alert"),
  ]);
}

export function showCell(cell, alerts, onClose) {
  byId("cell").hidden = !cell;
  if (!cell) return;
  const own = alerts.filter((alert) => alert.cell === cell.cell);
  const words = [...new Set([...own.flatMap((alert) => alert.words), ...cell.words])];
  const close = button("button.plain", onClose, "✕");
  close.ariaLabel = "Close";
  fill(byId("cell"), [
    element("h3", `${count(cell.orders)} orders, ${count(cell.deliveries)} deliveries`, close),
    Object.keys(cell.labels).length && totals(cell.labels),
    words.length && element("p.chips", words.map((word) => element("span.badge", capitalized(word)))),
    element("p.quiet", `${cell.window} to ${moment(cell.window_end)}`, element("br"), `H3 ${cell.cell}`),
  ]);
}

function totals(labels) {
  const line = (tag, texts) => element("tr", texts.map((text) => element(tag, text)));
  const rows = Object.entries(labels).map(([label, { observed, expected, predicted, rate }]) =>
    line("td", [spaced(label), count(observed), count(expected), count(predicted), percent(rate)]),
  );
  const head = line("th", ["", "Seen", "Normal", "Predicted", "Rate"]);
  return element("table", element("thead", head), element("tbody", rows));
}
