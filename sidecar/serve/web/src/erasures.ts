// Says of an erased event when that was done, by whom and why.

import type { Api } from "./api";
import type { Content } from "./dom";
import { time } from "./format";
import { erasuresIn } from "./tags";
import type { Change } from "./types";
import { text } from "./value";
import type { Context } from "./view";
import { later } from "./widgets";

async function account(api: Api, id: string, source: string): Promise<Content> {
  const erasure = (await api.erasures(id)).find((found) => found.source === source);
  if (!erasure) return ["Erased by an erasure that is not on record: ", text(id)];
  const who = erasure.actor ?? erasure.login ?? "someone unknown";
  return ["Erased at ", time(erasure.at), " by ", text(who), ": ", text(erasure.reason ?? "")];
}

export function erasuresOf({ api }: Context, change: Change): Content {
  return erasuresIn(change).map((id) => later(() => account(api, id, change.source), "erasure"));
}
