// Polls the server, and keeps the map, the lists and the choices in step.

import { call } from "./api.js";
import { startCheckout } from "./checkout.js";
import { byId, spaced } from "./dom.js";
import { CellMap, centreOf } from "./map.js";
import { showAlerts, showCell, showHighest, showLegend } from "./panels.js";
import { makeScale } from "./scale.js";

const POLL_MS = 3000;
const NEIGHBOURHOOD_DEGREES = 0.15;
const FEEDS = {
  off: ["No broker", "Start the server with --broker to see hotspots here."],
  loading: ["Loading", "Reading the hotspot topics…"],
  live: ["Live", "No orders or deliveries in this window yet."],
  away: ["Kafka is away", "No hotspots can be read until Kafka is back."],
};

const state = { features: [], alerts: [], chosen: null, crowded: false, placed: false, round: 0 };
let map = null;

function say(feed, text) {
  Object.assign(byId("feed"), { className: feed, textContent: text });
}

function offer(select, values, preferred) {
  if (values.join() === [...select.options].map((option) => option.value).join()) return;
  const wanted = [select.dataset.picked, preferred, values[0]].find((value) => values.includes(value));
  select.replaceChildren(...values.map((value) => new Option(spaced(value), value, false, value === wanted)));
}

function pick(id, value) {
  if ([...byId(id).options].some((option) => option.value === value)) byId(id).value = value;
  byId(id).dataset.picked = byId(id).value;
}

async function refresh() {
  const round = ++state.round;
  try {
    const [status, { alerts }] = await Promise.all([call("v1/status"), call("v1/alerts")]);
    offer(byId("label"), status.labels);
    offer(byId("window"), status.windows, "24h");
    const cells = await fetchCells(status);
    if (round !== state.round) return;
    Object.assign(state, { features: cells.features, alerts, status });
    // Once there are more cells than one reply holds, only those in view are asked for.
    state.crowded ||= cells.truncated;
    say(status.feed, FEEDS[status.feed][0]);
    draw();
    if (!state.placed && status.feed === "live") placeView();
  } catch (error) {
    say("away", error instanceof TypeError ? "The server is away" : error.message);
  }
}

function fetchCells({ windows, resolutions }) {
  if (!windows.length) return { features: [], truncated: false };
  const resolution = map && state.placed ? map.resolution(resolutions) : resolutions.at(-1);
  const inView = map && state.crowded && { bbox: map.bbox };
  return call("v1/hotspots", { query: { window: byId("window").value, resolution, ...inView } });
}

/** Opens on the first alert's surroundings, or else on those of the cell with the most defects. */
function placeView() {
  if (!state.features.length) return;
  state.placed = true;
  const [alert] = state.alerts;
  const [lon, lat] = alert ? [alert.lon, alert.lat] : centreOf(state.features[0]);
  const isNear = ([x, y]) => Math.hypot(x - lon, y - lat) < NEIGHBOURHOOD_DEGREES;
  if (alert) pick("label", alert.label);
  map?.fit(state.features.map(centreOf).filter(isNear), false);
}

function draw() {
  const { features, alerts, chosen, status } = state;
  const cells = features.map((feature) => feature.properties);
  const label = byId("label").value;
  if (!label) byId("measure").value = "orders";
  for (const id of ["measure", "label"]) byId(id).parentElement.hidden = !label;
  byId("choices").hidden = !status.windows.length;
  const scale = makeScale(cells, byId("measure").value, label);
  map?.draw(features, scale, alerts, chosen);
  showLegend(scale, byId("window").value, map && cells.length);
  showAlerts(alerts, goToAlert);
  showHighest(cells, scale, goToCell);
  showCell(cells.find((cell) => cell.cell === chosen), alerts, () => choose(null));
  const empty = cells.length || state.crowded || state.located ? "" : FEEDS[status.feed][1];
  const message = map ? empty : "This browser has no WebGL, so the map can’t be drawn. The lists still work.";
  Object.assign(byId("map-message"), { textContent: message, hidden: !message });
}

function choose(cell) {
  state.chosen = cell;
  if (state.status) draw();
}

function goToCell(cell) {
  const feature = state.features.find((each) => each.properties.cell === cell);
  choose(cell);
  map?.goTo(centreOf(feature), feature.properties.resolution, state.status.resolutions.at(-1));
}

function goToAlert(alert) {
  pick("label", alert.label);
  pick("window", alert.window);
  choose(alert.cell);
  map?.goTo([alert.lon, alert.lat], alert.resolution, state.status.resolutions.at(-1));
  refresh();
}

function showPoint(geocode) {
  state.located = Boolean(geocode);
  state.placed ||= state.located;
  map?.locate(geocode);
  choose(state.chosen);
}

const pause = () => new Promise((resolve) => setTimeout(resolve, POLL_MS));

startCheckout(showPoint);
byId("choices").onchange = ({ target }) => {
  pick(target.id, target.value);
  refresh();
};
byId("fit").onclick = () => map?.fit(state.features.map(centreOf));

const settings = await call("page.json");
Object.assign(byId("notice"), { textContent: settings.notice, hidden: !settings.notice });
byId("attribution").textContent = settings.tiles.attribution;
map = await CellMap.open(settings, choose, refresh).catch(() => null);
for (;;) {
  if (!document.hidden) await refresh();
  await pause();
}
