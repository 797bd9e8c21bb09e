// Chooses what the side panel shows.

import { alertDetail, alertList } from "./alerts.js";
import { areaDetail, areaList } from "./areas.js";
import { addressCheck } from "./check.js";
import { orderDetail } from "./order.js";
import { reviewQueue } from "./review.js";

/** @param {import("../context.js").Context} context */
export function panel(context) {
  const { view, list } = context;
  if (view.order) return orderDetail(context);
  if (view.alert) return alertDetail(context);
  if (view.cell) return areaDetail(context);
  if (list === "review") return reviewQueue(context);
  if (list === "areas") return areaList(context);
  return list === "check" ? addressCheck(context) : alertList(context);
}
