// The list of alerts, and one alert with the work that follows from it.

import { repeat } from "../../vendor/lit-html/directives/repeat.js";
import { html, nothing } from "../../vendor/lit-html/lit-html.js";
import { alertFigures, count, moment, plural, secondsIn, spaced, span } from "../format.js";
import { linkTo, linkToSelect, linkToTab } from "../view.js";
import { chart } from "./chart.js";
import { back, badge, empty, heading, missing, more, openOrders, staffOnly } from "./parts.js";

/** @import { Alert } from "../../shared/types.js" */
/** @import { Context } from "../context.js" */

/**
 * By how many defects there are above the normal number.
 * @param {Alert[]} alerts
 */
export const worstFirst = (alerts) =>
  alerts.toSorted((a, b) => b.observed - b.expected - (a.observed - a.expected));

/** @param {Context} context */
export function alertList(context) {
  const open = context.store.last("alerts")?.data.alerts;
  const cleared = context.store.last("cleared")?.data.alerts ?? [];
  if (!open) return html`${heading("Open alerts")}${missing(context, "alerts")}`;
  const { rows } = context.local;
  const windows = context.status?.windows ?? [];
  return html`
    ${heading("Open alerts")}
    ${open.length ? html`<p class="quiet">The worst is first.</p>` : empty(context, "No alert is open.")}
    <ul id="alerts" class="rows">${alertRows(worstFirst(open).slice(0, rows), windows)}</ul>
    ${more(context, open.length > rows)}
    <details id="cleared" ?hidden=${!cleared.length}>
      <summary>Cleared alerts (${cleared.length})</summary>
      <ul class="rows">${alertRows(cleared, windows)}</ul>
    </details>`;
}

/**
 * It also sets the map to the alert's label, and to the window that is nearest to its own.
 * @param {Alert} alert
 * @param {string[]} windows
 */
function linkToAlert({ alert_id, label, window }, windows) {
  const gap = (/** @type {string} */ each) =>
    Math.abs(Math.log(secondsIn(each) / secondsIn(window)));
  const [nearest = ""] = windows.toSorted((a, b) => gap(a) - gap(b));
  return linkToSelect({ alert: alert_id, label, window: nearest });
}

/**
 * @param {Alert[]} alerts
 * @param {string[]} windows
 */
const alertRows = (alerts, windows) =>
  repeat(
    alerts,
    (alert) => alert.alert_id,
    (alert) => html`<li class=${alert.state}>
      <a href=${linkToAlert(alert, windows)}>
        <strong>${alert.place}</strong>
        ${badge(alert.state === "open" ? "high" : "", spaced(alert.label))}
        <span>${alertFigures(alert)}</span>
        <span class="quiet">${timing(alert)}</span>
      </a>
    </li>`,
  );

/** @param {Alert} alert */
function timing({ state, time, opened_at, opened_with }) {
  if (state === "cleared") return `Opened ${moment(opened_at)}, and cleared ${moment(time)}.`;
  const note = opened_with
    ? `, at ${plural(opened_with.observed, "claim")}`
    : ". These are its figures then";
  return `Opened ${moment(opened_at)}${note}.`;
}

/** @param {Context} context */
export function alertDetail(context) {
  const { alert, store } = context;
  if (!alert) {
    const body =
      store.get("alerts") && store.get("cleared")
        ? empty(context, "It is not open, and not among the last 200 that cleared.")
        : missing(context, "alerts");
    return html`${back(linkToTab("alerts"))}${heading("Alert")}${body}`;
  }
  const label = spaced(alert.label);
  return html`
    ${back(linkToTab("alerts"))}
    ${heading(alert.place)}
    <p class="chips">
      ${alert.state === "open" ? badge("high", "open alert") : badge("accept", "cleared")}
      <span class="quiet">${timing(alert)}</span>
    </p>
    <dl class="figures">
      <div><dt>${label} in ${span(alert.window)}</dt><dd>${count(alert.observed)}</dd></div>
      <div><dt>would be normal</dt><dd>${count(alert.expected)}</dd></div>
      <div ?hidden=${!alert.expected}>
        <dt>times normal</dt><dd>${count(alert.observed / alert.expected)}</dd>
      </div>
    </dl>
    ${alert.days.length ? chart(alert.days, label) : nothing}
    <details id="claims"><summary>The claims behind it</summary>${claims(context)}</details>
    ${openOrders(context, { alert: alert.alert_id })}`;
}

/** @param {Context} context */
function claims(context) {
  if (!context.isStaff) return staffOnly(context, "the claims");
  const found = context.store.get("claims")?.claims;
  if (!found) return missing(context, "claims");
  if (!found.length) return html`<p class="empty">The worker lists no claims for this alert.</p>`;
  return html`
    <p class="quiet">The newest is first.</p>
    <ul class="rows">
      ${found.map(({ order_id, time, address, place }) => {
        const lines = html`<span>${address ?? place}</span><span></span>
          <span class="quiet">${[order_id, moment(time)].filter(Boolean).join(" · ")}</span>`;
        return order_id && address
          ? html`<li><a href=${linkTo({ order: order_id, at: "" })}>${lines}</a></li>`
          : html`<li><p>${lines}</p></li>`;
      })}
    </ul>`;
}
