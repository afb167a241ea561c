import type { Api } from "./api";
import type { Content } from "./dom";
import type { Parameters } from "./route";
import type { Caller } from "./types";

export interface Context {
  api: Api;
  caller: Caller;
  parameters: Parameters;
}

/** What it returns begins with an h1, which also titles the tab. */
export type View = (context: Context) => Content;
