// The map's sources and layers.

export const SOURCES = /** @type {const} */ (["cells", "dots", "alerts", "chosen", "orders"]);
// From further away a cell is under a pixel wide, so a dot stands in for it.
const DOTS_UNTIL_ZOOM = 7.5;

/**
 * @param {string | null} tileUrl
 * @returns {import("maplibre-gl").StyleSpecification}
 */
export function styleWith(tileUrl) {
  const variables = getComputedStyle(document.documentElement);
  /** @param {string} name */
  const css = (name) => variables.getPropertyValue(name).trim();
  /** @type {import("maplibre-gl").ExpressionSpecification} */
  const byLevel = [
    "to-color",
    ["at", ["get", "level"], ["literal", [0, 1, 2, 3, 4].map((level) => css(`--level-${level}`))]],
  ];
  /** @type {(id: string, source: string, color: string, width: number) => import("maplibre-gl").LayerSpecification} */
  const outline = (id, source, color, width) => ({
    id,
    source,
    type: "line",
    layout: { "line-join": "round" },
    paint: { "line-color": color, "line-width": width },
  });
  /** @type {import("maplibre-gl").StyleSpecification} */
  const style = {
    version: 8,
    sources: Object.fromEntries(
      SOURCES.map((name) => [
        name,
        { type: "geojson", data: { type: "FeatureCollection", features: [] } },
      ]),
    ),
    layers: [
      {
        id: "cells",
        type: "fill",
        source: "cells",
        paint: { "fill-color": byLevel, "fill-opacity": tileUrl ? 0.6 : 0.85 },
      },
      outline("edges", "cells", "#ffffff", 1.2),
      {
        id: "dots",
        type: "circle",
        source: "dots",
        maxzoom: DOTS_UNTIL_ZOOM,
        layout: { "circle-sort-key": ["get", "level"] },
        paint: {
          "circle-color": byLevel,
          "circle-radius": 5,
          "circle-stroke-color": css("--quiet"),
          "circle-stroke-width": 0.7,
        },
      },
      outline("alerts", "alerts", css("--alert-outline"), 3),
      {
        id: "chosen-fill",
        type: "fill",
        source: "chosen",
        paint: { "fill-color": css("--brand"), "fill-opacity": 0.08 },
      },
      outline("chosen", "chosen", css("--ink"), 2.5),
      {
        id: "orders",
        type: "circle",
        source: "orders",
        paint: {
          "circle-color": css("--brand"),
          "circle-radius": 4.5,
          "circle-stroke-color": "#ffffff",
          "circle-stroke-width": 1.5,
        },
      },
    ],
  };
  if (tileUrl) {
    style.sources.tiles = { type: "raster", tiles: [tileUrl], tileSize: 256 };
    style.layers.unshift({ id: "tiles", type: "raster", source: "tiles" });
  }
  return style;
}
