// Names on the map. They are page elements, so the map needs no font server.

/** @import { Map as MapLibre, Marker } from "maplibre-gl" */
/** @import { MapName, Point } from "../../shared/types.js" */

const MOST_NAMES = 90;
const LINE_PX = 22;
/** So that a name doesn't hide an order's dot at the same point. */
const RAISED_PX = 13;
const ABOVE_PIN_PX = 36;
const LETTER_PX = 7.5;

export class Names {
  #map;
  /** @type {Map<string, Marker>} */
  #markers = new Map();

  /** @param {MapLibre} map */
  constructor(map) {
    this.#map = map;
  }

  /**
   * @param {MapName[]} names the most important first. One that would cover another is skipped.
   * @param {Point | null} pin
   */
  show(names, pin) {
    const pinned = pin && this.#map.project([pin.lon, pin.lat]);
    const bounds = this.#map.getBounds();
    /** @type {{x: number, y: number, width: number}[]} */
    const taken = [];
    const before = this.#markers;
    this.#markers = new Map();
    for (const each of names) {
      if (taken.length >= MOST_NAMES) break;
      if (!each.name || !bounds.contains([each.lon, each.lat])) continue;
      const { x, y } = this.#map.project([each.lon, each.lat]);
      const width = LETTER_PX * each.name.length * (each.kind === "street" ? 1 : 1.2) + 12;
      const covers = taken.some(
        (box) => Math.abs(box.x - x) < (box.width + width) / 2 && Math.abs(box.y - y) < LINE_PX,
      );
      if (covers) continue;
      taken.push({ x, y, width });
      const key = [each.kind, each.name, each.lat, each.lon].join();
      const isAtPin = pinned && Math.hypot(pinned.x - x, pinned.y - y) < RAISED_PX;
      const marker = before.get(key) ?? this.#add(each);
      this.#markers.set(key, marker.setOffset([0, isAtPin ? -ABOVE_PIN_PX : -RAISED_PX]));
      before.delete(key);
    }
    for (const marker of before.values()) marker.remove();
  }

  /** @param {MapName} name */
  #add({ name, kind, lat, lon }) {
    const element = document.createElement("div");
    element.className = "map-name";
    element.dataset.kind = kind;
    element.textContent = name;
    const marker = new maplibregl.Marker({ element }).setLngLat([lon, lat]).addTo(this.#map);
    // MapLibre announces every marker as a button, but these only repeat the lists.
    for (const attribute of ["role", "aria-label", "tabindex"]) element.removeAttribute(attribute);
    element.setAttribute("aria-hidden", "true");
    return marker;
  }
}
