// The map's controls and its legend.

import { html, nothing } from "../../vendor/lit-html/lit-html.js";
import { spaced, span } from "../format.js";
import { go, linkTo } from "../view.js";
import { MEASURES } from "./scale.js";

/** @import { Context } from "../context.js" */

/** @param {Context} context */
export function controls({ status, layer, actions, hasMap }) {
  if (!status?.windows.length) return nothing;
  /** @type {(name: "measure" | "label" | "window", title: string, values: string[], text: (value: string) => string) => unknown} */
  const choice = (name, title, values, text) => html`
    <label>${title}
      <select id=${name}
        @change=${(/** @type {{target: HTMLSelectElement}} */ { target }) => go(linkTo({ [name]: target.value }))}>
        ${values.map(
          (value) =>
            html`<option value=${value} .selected=${value === layer[name]}>${text(value)}</option>`,
        )}
      </select>
    </label>`;
  const measures = Object.keys(MEASURES);
  return html`
    ${layer.label ? choice("measure", "Show", measures, (each) => MEASURES[each]?.name ?? each) : nothing}
    ${layer.label ? choice("label", "Label", status.labels, spaced) : nothing}
    ${choice("window", "Window", status.windows, span)}
    ${hasMap ? html`<button type="button" class="plain" @click=${actions.showAll}>Show all</button>` : nothing}`;
}

/** @param {Context} context */
export function overlays({ store, shown, hasMap, local }) {
  const attribution = store.last("settings")?.data.tiles.attribution;
  if (local.lacksWebGl) {
    return html`<p id="map-message" class="float">
      This browser has no WebGL, so it can’t draw the map. The lists still work.</p>`;
  }
  return html`
    ${hasMap && shown.cells.length ? legend(shown) : nothing}
    ${attribution ? html`<p id="attribution">${attribution}</p>` : nothing}`;
}

/** @param {Context["shown"]} shown */
const legend = ({ scale, truncated }) => html`
  <div id="legend" class="float">
    <strong>${scale.title}</strong>
    <ul class="ramp">
      ${scale.steps.map((step, level) => html`<li data-level=${level}>${step}</li>`)}
    </ul>
    <p class="keys"><span class="key-alert">Open alert</span><span class="key-order">Open order</span></p>
    ${truncated ? html`<p class="quiet">Only the highest areas are drawn. Zoom in for all.</p>` : nothing}
  </div>`;
