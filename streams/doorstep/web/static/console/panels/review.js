// The open orders that need a person.

import { html, nothing } from "../../vendor/lit-html/lit-html.js";
import { count } from "../format.js";
import { linkTo } from "../view.js";
import { exportButton, heading, missing, orderList, outcome, staffOnly } from "./parts.js";

const FILTERS = {
  "": "All",
  fix: "Fix",
  confirm: "Confirm",
  high: "High risk",
  rescored: "Re-scored",
};

/** @param {import("../context.js").Context} context */
export function reviewQueue(context) {
  const { store, view } = context;
  if (!context.isStaff) return html`${heading("Review queue")}${staffOnly(context, "orders")}`;
  const found = store.get("review", "limit");
  const counts = store.last("review")?.data.counts;
  return html`
    <div class="title">
      ${heading("Review queue")}
      ${found?.total ? exportButton(context, "v1/staff/review", { only: view.filter }) : nothing}
    </div>
    <p class="quiet">Open orders with a doubtful address or a high risk.</p>
    <p class="filters chips">
      ${Object.entries(FILTERS).map(
        ([filter, title]) => html`
          <a href=${linkTo({ filter })} aria-current=${filter === view.filter ? "true" : nothing}>
            ${title} ${counts ? count(counts[filter || "all"] ?? 0) : ""}
          </a>`,
      )}
    </p>
    ${outcome(context)}
    ${found ? orderList(context, found, "Nothing is waiting.") : missing(context, "review")}`;
}
