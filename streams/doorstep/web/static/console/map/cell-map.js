// The map: it draws what it is given, and reports clicks, moves and the dragging of the pin.

import { centreOf, edgePixels } from "./geometry.js";
import { Names } from "./names.js";
import { styleWith } from "./style.js";

/** @import { GeoJSONSource } from "maplibre-gl" */
/** @import { Cell, OrderRow, Point } from "../../shared/types.js" */
/** @import { Position } from "../view.js" */
/** @import { LonLat } from "./geometry.js" */
/** @import { Scale } from "./scale.js" */
/** @typedef {(typeof import("./style.js").SOURCES)[number]} Source */
/**
 * @typedef {object} MapEvents
 * @property {(chosen: {cell?: string, order?: string}) => void} choose
 * @property {() => void} move
 * @property {(point: Point) => void} dragPin
 */

const SMALLEST_EDGE_PX = 10;
/** A finger is less exact than a pointer. */
const REACH_PX = 8;

export class CellMap {
  #map;
  #pin;
  /** @type {Map<Source, unknown>} */
  #drawnFrom = new Map();

  /**
   * Fails where the browser has no WebGL.
   * @param {string | null} tileUrl
   * @param {MapEvents} events
   */
  static async open(tileUrl, events) {
    const opened = new CellMap(tileUrl, events);
    await opened.#map.once("style.load");
    return opened;
  }

  /**
   * @param {string | null} tileUrl
   * @param {MapEvents} events
   */
  constructor(tileUrl, events) {
    const worker = new URL("../../vendor/maplibre-gl/maplibre-gl-csp-worker.js", import.meta.url);
    maplibregl.setWorkerUrl(worker.href);
    const map = new maplibregl.Map({
      container: "map",
      style: styleWith(tileUrl),
      attributionControl: false,
      renderWorldCopies: false,
      maxZoom: 19,
      dragRotate: false,
      touchPitch: false,
      maxPitch: 0,
      locale: { "Map.Title": "Map. Arrow keys move it, and Enter chooses the area in the middle." },
    });
    this.#map = map;
    this.names = new Names(map);
    map.touchZoomRotate.disableRotation();
    map.keyboard.disableRotation();
    map.addControl(new maplibregl.ScaleControl(), "bottom-right");
    map.addControl(new maplibregl.NavigationControl({ showCompass: false }), "bottom-right");
    map.on("click", ({ point, originalEvent }) => {
      if (originalEvent.target === map.getCanvas()) this.#choose(point, events, true);
    });
    map.getCanvas().addEventListener("keydown", ({ key }) => {
      if (key === "Enter") this.#choose(map.project(map.getCenter()), events, false);
    });
    const clickable = ["orders", "cells", "dots"];
    map.on("mousemove", clickable, () => map.getCanvas().classList.add("pointing"));
    map.on("mouseleave", clickable, () => map.getCanvas().classList.remove("pointing"));
    map.on("moveend", events.move);
    map.on("idle", () => this.#setBusy(false));

    const element = Object.assign(document.createElement("div"), { className: "pin" });
    this.#pin = new maplibregl.Marker({ element });
    this.#pin.on("dragend", () => {
      const { lat, lng } = this.#pin.getLngLat().wrap();
      events.dragPin({ lat, lon: lng });
    });
  }

  /** @returns {Position} */
  get position() {
    const { lat, lng } = this.#map.getCenter().wrap();
    return { lat, lon: lng, zoom: this.#map.getZoom() };
  }

  set position({ lat, lon, zoom }) {
    this.#map.jumpTo({ center: [lon, lat], zoom });
  }

  /**
   * What is in view with a margin, and the finest resolution whose cells are big enough to see.
   * @param {number[]} resolutions
   */
  viewport(resolutions) {
    const [[west, south], [east, north]] = this.#map.getBounds().toArray();
    // Cells are asked for by their centres, and one whose centre is just outside still shows.
    const margin = Math.max(0.003, (north - south) / 10);
    const clamp = (/** @type {number} */ value, /** @type {number} */ most) =>
      Math.max(-most, Math.min(most, value)).toFixed(4);
    const box = [
      clamp(west - margin, 180),
      clamp(south - margin, 90),
      clamp(east + margin, 180),
      clamp(north + margin, 90),
    ];
    const isVisible = (/** @type {number} */ each) =>
      edgePixels(each, this.position) >= SMALLEST_EDGE_PX;
    return { bbox: box.join(), resolution: resolutions.findLast(isVisible) ?? resolutions[0] };
  }

  /**
   * @param {LonLat[]} points
   * @param {number} maxZoom
   */
  fit(points, maxZoom) {
    if (!points.length) return;
    const bounds = points.reduce((box, point) => box.extend(point), new maplibregl.LngLatBounds());
    const { clientWidth, clientHeight } = this.#map.getContainer();
    const padding = Math.min(clientWidth, clientHeight) / 5;
    this.#map.fitBounds(bounds, { padding, maxZoom, animate: false });
  }

  /**
   * @param {Cell[]} cells
   * @param {Scale} scale
   */
  drawCells(cells, scale) {
    /** @type {(cell: Cell, geometry: GeoJSON.Geometry) => GeoJSON.Feature} */
    const coloured = ({ properties }, geometry) =>
      feature(geometry, { cell: properties.cell, level: scale.level(properties) });
    this.#draw("cells", cells, () => cells.map((cell) => coloured(cell, cell.geometry)));
    this.#draw("dots", cells, () =>
      cells.map((cell) => coloured(cell, { type: "Point", coordinates: centreOf(cell.geometry) })),
    );
  }

  /**
   * @param {"alerts" | "chosen"} source
   * @param {GeoJSON.Geometry[]} shapes
   */
  drawShapes(source, shapes) {
    this.#draw(source, JSON.stringify(shapes), () => shapes.map((shape) => feature(shape, {})));
  }

  /** @param {OrderRow[]} orders */
  drawOrders(orders) {
    const points = orders.flatMap(({ order_id, lat, lon }) =>
      lat === null || lon === null
        ? []
        : [feature({ type: "Point", coordinates: [lon, lat] }, { order: order_id })],
    );
    this.#draw("orders", JSON.stringify(points), () => points);
  }

  /**
   * @param {Point | null} point
   * @param {boolean} draggable
   */
  drawPin(point, draggable) {
    const element = this.#pin.getElement();
    const key = point ? [point.lat, point.lon, draggable].join() : "";
    // Setting it again while it is being dragged would snatch it back.
    if (key === element.dataset.drawn) return;
    element.dataset.drawn = key;
    this.#pin.remove();
    if (!point) return;
    this.#pin.setLngLat([point.lon, point.lat]).addTo(this.#map).setDraggable(draggable);
    element.classList.toggle("draggable", draggable);
    element.setAttribute("role", "img");
    element.setAttribute("aria-label", "The address’s point");
  }

  /**
   * @param {Source} source
   * @param {unknown} from the features are made again only when this changes
   * @param {() => GeoJSON.Feature[]} make
   */
  #draw(source, from, make) {
    if (this.#drawnFrom.get(source) === from) return;
    this.#drawnFrom.set(source, from);
    const target = /** @type {GeoJSONSource} */ (this.#map.getSource(source));
    target.setData({ type: "FeatureCollection", features: make() });
    this.#setBusy(true);
  }

  /** @param {boolean} isBusy shapes can be chosen only once the map's worker has drawn them */
  #setBusy(isBusy) {
    this.#map.getCanvas().setAttribute("aria-busy", String(isBusy));
  }

  /**
   * @param {{x: number, y: number}} point
   * @param {MapEvents} events
   * @param {boolean} withOrders whether an order's dot wins over the cell under it
   */
  #choose({ x, y }, events, withOrders) {
    /** @type {(layers: string[], reach: number) => GeoJSON.Feature | undefined} */
    const within = (layers, reach) =>
      this.#map.queryRenderedFeatures(
        [
          [x - reach, y - reach],
          [x + reach, y + reach],
        ],
        { layers },
      )[0];
    const order = withOrders ? within(["orders"], 3) : undefined;
    const hit = order ?? within(["cells", "dots"], 0) ?? within(["cells", "dots"], REACH_PX);
    if (hit?.properties) events.choose({ cell: hit.properties.cell, order: hit.properties.order });
  }
}

/**
 * @param {GeoJSON.Geometry} geometry
 * @param {GeoJSON.GeoJsonProperties} properties
 * @returns {GeoJSON.Feature}
 */
const feature = (geometry, properties) => ({ type: "Feature", geometry, properties });
