// A pool's models side by side, and the choice of the one that answers.

import { poolPath, post, send, withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { ago, count, figure, joined, moment } from "../core/format.js";
import { score } from "../core/metrics.js";
import { askFirst } from "../core/question.js";
import { may } from "../core/session.js";
import { download } from "../core/transfer.js";
import { action, badge, notice, table } from "../core/widgets.js";

export const downloadModel = (name, model) =>
  download(withQuery(`${poolPath(name)}/models/export`, { model }), `${name}-model-${model}.zip`);

export function quality({ metric, accuracy, root_mean_squared_error: error }) {
  if (accuracy != null) return score(accuracy, metric);
  return error == null ? "Too few labels to measure" : `${figure(error)} root mean squared error`;
}

function measured(one) {
  const basis =
    one.measured_by === "holdout" ? `on ${count(one.holdout_labels)} of the holdout` : "on its own labels";
  return [quality(one), one.measured_by && h("small.muted", ` ${basis}`)];
}

/** `models` are the newest first. `changed` is awaited after each change. */
export function versionsPanel(name, models, changed) {
  const [live, [newest]] = [models.find((one) => one.live), models];
  const path = ({ version }) => `${poolPath(name)}/models/${version}`;
  const control = (text, one, work) =>
    may("write") &&
    action(text, () => work(one).then(changed), {
      "data-key": `${text} ${one.version}`,
      "aria-label": `${text}, version ${one.version}`,
    });

  async function promote(one) {
    const text = "It answers all predictions from now on, and stays until you release it.";
    await askFirst(`Make version ${one.version} live?`, joined(" ", text, one.waiting), "Make it live");
    await post(`${path(one)}/promote`);
  }
  async function remove(one) {
    await askFirst(`Delete version ${one.version}?`, "It cannot be brought back.", "Delete it");
    await send("DELETE", path(one));
  }
  function controls(one) {
    if (one.promoted) return control("Release", one, () => post(`${path(one)}/release`));
    if (one.live) return control("Keep live", one, promote);
    return [
      control(one.version < live?.version ? "Roll back" : "Promote", one, promote),
      control("Delete", one, remove),
    ];
  }
  const state = (one) => [
    count(one.version),
    " ",
    one.live && badge(one.promoted ? "live, promoted" : "live", "good"),
    one.waiting && badge("waiting", "warn"),
    one.tuned && badge("tuned"),
  ];
  const file = (one) =>
    action("Download", () => downloadModel(name, one.version), { "data-key": one.version });
  const columns = [
    ["Version", state, "wraps"],
    ["Labels", (one) => count(one.labels), "number"],
    ["Measured", measured, "wraps"],
    ["Trained", (one) => ago(one.created_at), "number extra"],
    ["Actions", (one) => h("div.actions", file(one), controls(one)), "wraps"],
  ];
  return [
    h("h3", "Versions"),
    newest.waiting && notice("warn", `Version ${newest.version} is not live. ${newest.waiting}`),
    live?.expires_at &&
      notice(
        "warn",
        `Version ${live.version} has seen an item that was erased. It answers until its successor is ready, and no later than ${moment(live.expires_at)}.`,
      ),
    table("Versions", columns, models),
  ];
}
