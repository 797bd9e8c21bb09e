// The map. Its names are page elements, so it needs no font server, and it reads without tiles.

import { capitalized, element, spaced } from "./dom.js";
import { COLOURS } from "./scale.js";

const METRES_PER_DEGREE = 111_195;
const EDGE_AT_RESOLUTION_9_M = 200;
const SMALLEST_EDGE_PX = 9;
const NAMED_EDGE_PX = 34;
const MOST_NAMES = 150;
const NOTHING = { type: "FeatureCollection", features: [] };

const collection = (features) => ({ type: "FeatureCollection", features });
const metresAround = (lat) => 360 * METRES_PER_DEGREE * Math.cos((lat * Math.PI) / 180);
export const edgeMetres = (resolution) => EDGE_AT_RESOLUTION_9_M * Math.sqrt(7) ** (9 - resolution);

export function centreOf(feature) {
  const corners = feature.geometry.coordinates[0].slice(1);
  return [0, 1].map((axis) => corners.reduce((sum, corner) => sum + corner[axis], 0) / corners.length);
}

function circle({ lat, lon, radius_m }) {
  const north = radius_m / METRES_PER_DEGREE;
  const east = north / Math.cos((lat * Math.PI) / 180);
  const angles = Array.from({ length: 65 }, (_, step) => ((step % 64) * Math.PI) / 32);
  return angles.map((angle) => [lon + east * Math.cos(angle), lat + north * Math.sin(angle)]);
}

function style(tileUrl) {
  const colour = ["get", "colour"];
  const outline = (id, filter, color, width) => ({
    id, type: "line", source: "cells", filter, paint: { "line-color": color, "line-width": width },
  });
  const layers = [
    { id: "cells", type: "fill", source: "cells", paint: { "fill-color": colour, "fill-opacity": tileUrl ? 0.65 : 1 } },
    outline("edges", ["all"], "#ffffff", 1.2),
    // From far away a cell is under a pixel wide, so a dot stands in for it.
    {
      id: "dots", type: "circle", source: "dots", maxzoom: 7.5, layout: { "circle-sort-key": ["get", "level"] },
      paint: { "circle-color": colour, "circle-radius": 5, "circle-stroke-color": "#5a6b73", "circle-stroke-width": 0.7 },
    },
    { id: "alerts", type: "line", source: "alerts", filter: ["get", "fits"], paint: { "line-color": "#7d0f19", "line-width": 3 } },
    // An alert on a larger or smaller cell than those shown would cut across them, so it is faint.
    {
      id: "other-alerts", type: "line", source: "alerts", filter: ["!", ["get", "fits"]],
      paint: { "line-color": "#7d0f19", "line-width": 1.3, "line-opacity": 0.55, "line-dasharray": [3, 3] },
    },
    outline("chosen", ["get", "chosen"], "#17242b", 2),
    { id: "radius", type: "fill", source: "radius", paint: { "fill-color": "#0f5c5a", "fill-opacity": 0.16 } },
    { id: "radius-edge", type: "line", source: "radius", paint: { "line-color": "#0f5c5a", "line-width": 1.5 } },
  ];
  const sources = Object.fromEntries(
    ["cells", "dots", "alerts", "radius"].map((name) => [name, { type: "geojson", data: NOTHING }]),
  );
  if (tileUrl) {
    sources.tiles = { type: "raster", tiles: [tileUrl], tileSize: 256 };
    layers.unshift({ id: "tiles", type: "raster", source: "tiles" });
  }
  return { version: 8, sources, layers };
}

export class CellMap {
  #map;
  #towns;
  #drawn = { features: [], alerts: [] };
  #names = [];
  #door = null;

  /** Throws where the browser has no WebGL. */
  static async open(settings, onChoose, onMove) {
    const opened = new CellMap(settings, onChoose, onMove);
    await opened.#map.once("style.load");
    return opened;
  }

  constructor({ tiles, towns }, onChoose, onMove) {
    maplibregl.setWorkerUrl(new URL("vendor/maplibre-gl/maplibre-gl-csp-worker.js", import.meta.url).href);
    const map = new maplibregl.Map({
      container: "map", style: style(tiles.url), attributionControl: false, maxZoom: 18,
      dragRotate: false, touchPitch: false,
      ...(towns.length && { center: [towns[0].lon, towns[0].lat], zoom: 11 }),
    });
    map.touchZoomRotate.disableRotation();
    map.addControl(new maplibregl.ScaleControl(), "bottom-right");
    map.addControl(new maplibregl.NavigationControl({ showCompass: false }), "bottom-right");
    const cellAt = ({ point }) => map.queryRenderedFeatures(point, { layers: ["cells", "dots"] })[0];
    map.on("click", (event) => onChoose(cellAt(event)?.properties.cell ?? null));
    map.on("mousemove", ["cells", "dots"], () => (map.getCanvas().style.cursor = "pointer"));
    map.on("mouseleave", ["cells", "dots"], () => (map.getCanvas().style.cursor = ""));
    map.on("moveend", () => {
      this.#name();
      onMove();
    });
    this.#map = map;
    this.#towns = tiles.url ? [] : towns;
  }

  /** The finest of the resolutions whose cells are big enough to see. */
  resolution(available) {
    return available.findLast((each) => this.#edgePixels(each) >= SMALLEST_EDGE_PX) ?? available[0];
  }

  get bbox() {
    const [[west, south], [east, north]] = this.#map.getBounds().toArray();
    const wrap = (lon) => new maplibregl.LngLat(lon, 0).wrap().lng;
    return east - west >= 360 ? [-180, south, 180, north] : [wrap(west), south, wrap(east), north];
  }

  draw(features, scale, alerts, chosen) {
    const coloured = features.map(({ geometry, properties }) => {
      const { cell, resolution, words } = properties;
      const level = scale.level(properties);
      const look = { level, colour: COLOURS[level], chosen: cell === chosen };
      return { type: "Feature", geometry, properties: { cell, resolution, word: words[0] ?? "", ...look } };
    });
    const drawn = { features: coloured, alerts };
    if (this.#names.length && JSON.stringify(drawn) === JSON.stringify(this.#drawn)) return;
    this.#drawn = drawn;
    const dot = (feature) => ({ ...feature, geometry: { type: "Point", coordinates: centreOf(feature) } });
    this.#map.getSource("cells").setData(collection(coloured));
    this.#map.getSource("dots").setData(collection(coloured.map(dot)));
    const outline = ({ geometry, resolution }) => ({
      type: "Feature", geometry, properties: { fits: resolution === features[0]?.properties.resolution },
    });
    this.#map.getSource("alerts").setData(collection(alerts.map(outline)));
    this.#name();
  }

  fit(points, animate = true) {
    if (!points.length) return;
    const bounds = points.reduce((box, point) => box.extend(point), new maplibregl.LngLatBounds());
    this.#map.fitBounds(bounds, { padding: 110, maxZoom: 14, animate, maxDuration: 1500 });
  }

  goTo(center, resolution, finest) {
    // Far enough out for that resolution to be the one shown.
    const edgePixels = resolution >= finest ? 50 : 2.4 * SMALLEST_EDGE_PX;
    const zoom = Math.log2((edgePixels * metresAround(center[1])) / (512 * edgeMetres(resolution)));
    this.#map.flyTo({ center, zoom, maxDuration: 1500 });
  }

  locate(geocode) {
    this.#door?.remove();
    const ring = geocode && circle(geocode);
    this.#map.getSource("radius").setData(ring ? { type: "Polygon", coordinates: [ring] } : NOTHING);
    if (!ring) return;
    this.#door = this.#marker(element("div.door"), [geocode.lon, geocode.lat]);
    this.fit(ring);
  }

  #marker(content, at, options = {}) {
    const marker = new maplibregl.Marker({ element: content, ...options }).setLngLat(at).addTo(this.#map);
    // MapLibre announces every marker as a button, but these only repeat the lists.
    content.removeAttribute("role");
    content.ariaHidden = "true";
    return marker;
  }

  #edgePixels(resolution) {
    return (edgeMetres(resolution) * 512 * 2 ** this.#map.getZoom()) / metresAround(this.#map.getCenter().lat);
  }

  /** Names what is in view, most important first, and skips any name that would cover another. */
  #name() {
    const { features, alerts } = this.#drawn;
    const cellsAreNamed = features.length && this.#edgePixels(features[0].properties.resolution) >= NAMED_EDGE_PX;
    const finest = Math.max(...alerts.map((alert) => alert.resolution));
    const wanted = alerts.filter((alert) => alert.resolution === finest).map((alert) => ({
      selector: "div.alert-pin", text: `${alert.observed} ${spaced(alert.label)} in ${alert.window}`, at: [alert.lon, alert.lat],
      lift: Math.min(this.#edgePixels(alert.resolution), 240),
    }));
    if (cellsAreNamed) {
      for (const feature of features) {
        const { word, level } = feature.properties;
        const selector = level === COLOURS.length - 1 ? "div.cell-name.on-dark" : "div.cell-name";
        wanted.push({ selector, text: capitalized(word), at: centreOf(feature), width: 50 });
      }
    } else {
      wanted.push(...this.#towns.map(({ name, lat, lon }) => ({ selector: "div.town", text: name, at: [lon, lat] })));
    }

    this.#names.splice(0).forEach((marker) => marker.remove());
    const bounds = this.#map.getBounds();
    const taken = [];
    for (const { selector, text, at, lift = 0, width = 10 * text.length + 20 } of wanted) {
      if (!text || !bounds.contains(at) || taken.length >= MOST_NAMES) continue;
      const { x, y } = this.#map.project(at);
      const covers = (box) => Math.abs(box.x - x) < (box.width + width) / 2 && Math.abs(box.y - y + lift) < 24;
      if (taken.some(covers)) continue;
      taken.push({ x, y: y - lift, width });
      this.#names.push(this.#marker(element(selector, text), at, { offset: [0, -lift] }));
    }
  }
}
