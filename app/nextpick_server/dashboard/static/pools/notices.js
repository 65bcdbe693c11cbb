// What keeps a pool from working.

import { poolPath, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { jobLink } from "../core/links.js";
import { askFirst } from "../core/question.js";
import { may } from "../core/session.js";
import { action, badge, notice } from "../core/widgets.js";

const KINDS = {
  job_failed: ["ranking failed", "bad"],
  no_worker: ["no worker", "bad"],
  embedding_failed: ["embedding failed", "bad"],
  stand_in: ["stand-in model", "warn"],
};
const kindOf = ({ code }) => KINDS[code] ?? [code.replaceAll("_", " "), "warn"];

export const noticeBadges = (notices) => notices.map((one) => badge(...kindOf(one)));

async function embedAgain(name) {
  const text =
    "People's labels stay. Models, the machine's labels and their certificate have to be made again.";
  await askFirst("Embed all texts again?", text, "Embed them again");
  await post(`${poolPath(name)}/embedding/renew`);
}

/** `name` is the pool's. */
export function noticeList(notices, name) {
  const remedy = ({ code }) =>
    code === "cut_texts" && may("write") && action("Read the texts whole", () => embedAgain(name));
  const link = ({ job }) => job && may("read") && [" ", h("a", { href: jobLink(job) }, "See the job")];
  return notices.map((one) => notice(kindOf(one)[1], [one.message, link(one)], remedy(one)));
}
