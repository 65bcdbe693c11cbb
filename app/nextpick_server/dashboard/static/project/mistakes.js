// How often each annotator errs, who the experts are, and the withdrawal of labels.

import { get, patch, poolPath, post } from "../core/api.js";
import { fill, h, listOf } from "../core/dom.js";
import { ago, count, counted, percent } from "../core/format.js";
import { disclosure, field, form, linesIn } from "../core/forms.js";
import { inWords } from "../core/label.js";
import { itemsLink } from "../core/links.js";
import { loaded } from "../core/live.js";
import { interval } from "../core/metrics.js";
import { askFirst } from "../core/question.js";
import { action, badge, card, loading, table, tableCard } from "../core/widgets.js";

const RETRY_MS = 1000;

const importName = (snapshot) => (snapshot ? `Upload ${snapshot}` : "Earlier uploads");

const named = (label) => h("strong", h("bdi", inWords(label)));

function confusionsOf({ name, confusions }) {
  const mistake = ({ said, meant, count: times, examples }) =>
    h(
      "div",
      h("p", named(said), " in place of ", named(meant), `, ${counted(times, "time")}`),
      listOf("ul.muted", examples, ({ id, text }) => h("bdi", text ? `${id}: ${text}` : id)),
    );
  const summary = h("span", "Likely mistakes of ", h("bdi", name));
  return confusions.length > 0 && disclosure(summary, h("div.flow.tight", confusions.map(mistake)));
}

function peopleCard(pool, { data }, withdraw) {
  const who = ({ name, expert, far_worse }) => [
    h("a", { href: itemsLink(pool, { annotator: name }) }, h("bdi", name)),
    expert && [" ", badge("expert", "busy")],
    far_worse && [" ", badge("errs often", "warn")],
  ];
  const columns = [
    ["Name", who, "wraps"],
    ["Labels", (one) => count(one.labels), "number extra"],
    ["Error rate", (one) => interval(one.error_rate, percent), "number"],
    ["Their labels", (one) => one.labels > 0 && withdraw(one.name, { annotator: one.name }), "number"],
  ];
  const hint = "Estimated from the others' answers and the model's, with a 95% interval";
  const body = h("div.flow.tight", table("Error rates", columns, data), data.map(confusionsOf));
  return data.length > 0 && card("Mistakes", hint, body);
}

function importsCard({ imports }, { unnamed_error_rate: rate }, withdraw) {
  const columns = [
    ["Import", (one) => importName(one.snapshot)],
    ["Labels", (one) => count(one.labels), "number"],
    ["Its labels", ({ snapshot }) => withdraw(importName(snapshot), { snapshot }), "number"],
  ];
  const hint = rate && ["Error rate of the labels that name nobody: ", interval(rate, percent)];
  return tableCard("Imported labels", hint, columns, imports);
}

function withdrawalsCard({ data }, undo) {
  const columns = [
    ["Whose", (one) => h("bdi", one.annotator ?? importName(one.snapshot)), "wraps"],
    ["Labels", (one) => count(one.labels), "number"],
    ["When", (one) => ago(one.created_at), "number extra"],
    ["Withdrawal", (one) => (one.undone_at ? badge("undone") : undo(one)), "number"],
  ];
  return tableCard("Withdrawn labels", null, columns, data);
}

export function mistakesPanel(pool) {
  const path = poolPath(pool);
  function withdraw(name, whose) {
    async function work() {
      await askFirst(
        `Withdraw all labels of ${name}?`,
        "Items that are left without a label are offered again. You can undo this.",
        "Withdraw",
      );
      await post(`${path}/withdrawals`, whose);
      estimates.reload();
    }
    return action("Withdraw", work, { "aria-label": `Withdraw the labels of ${name}` });
  }
  const undo = ({ number }) =>
    action("Undo", () => post(`${path}/withdrawals/${number}/undo`).then(estimates.reload), {
      "aria-label": `Undo withdrawal ${number}`,
    });
  const load = (wait) => Promise.all([get(`${path}/annotators`, { wait }), get(`${path}/withdrawals`)]);
  function cards([people, withdrawals]) {
    const waiting = people.computing && loading("Estimating error rates…");
    const look = () => waiting.isConnected && load(20).then(show, () => setTimeout(look, RETRY_MS));
    const show = (found) => waiting.isConnected && fill(waiting.parentElement, cards(found));
    if (waiting) setTimeout(look, RETRY_MS);
    return [
      waiting,
      peopleCard(pool, people, withdraw),
      importsCard(withdrawals, people, withdraw),
      withdrawalsCard(withdrawals, undo),
    ];
  }
  const estimates = loaded(() => load(0), cards);
  function expertsCard(settings) {
    const names = h("textarea", { rows: 2 }, settings.experts.join("\n"));
    async function save() {
      await patch(path, { experts: [...new Set(linesIn(names))] });
      estimates.reload();
      return "Saved";
    }
    const hint = "Their answer settles an item, and only they are asked in audits and the holdout";
    return card("Experts", hint, form("Save experts", save, field("Experts, one a line", names)));
  }
  return [estimates, loaded(() => get(path), expertsCard)];
}
