// What keeps a pool from working.

import { h } from "../core/dom.js";
import { jobLink } from "../core/links.js";
import { may } from "../core/session.js";
import { badge, notice } from "../core/widgets.js";

const KINDS = {
  job_failed: ["ranking failed", "bad"],
  no_worker: ["no worker", "bad"],
  embedding_failed: ["embedding failed", "bad"],
  stand_in: ["stand-in model", "warn"],
};
const kindOf = ({ code }) => KINDS[code] ?? [code.replaceAll("_", " "), "warn"];

export const noticeBadges = (notices) => notices.map((one) => badge(...kindOf(one)));

export function noticeList(notices) {
  const link = ({ job }) => job && may("read") && [" ", h("a", { href: jobLink(job) }, "See the job")];
  return notices.map((one) => notice(kindOf(one)[1], h("div", one.message, link(one))));
}
