import { isObject, parseJson } from "./json";
import { type Parameters, queryString } from "./route";
import { setting } from "./storage";
import type {
  Caller,
  Change,
  Check,
  Count,
  Erasure,
  Page,
  Pipeline,
  Proof,
  Table,
  Violation,
} from "./types";

const PAGE_SIZE = "50";

export const token = setting("token", () => sessionStorage);

/** `status` is 0 if there was no answer. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

async function refusal(response: Response): Promise<ApiError> {
  // A gateway's own error page is not JSON.
  const body = await response
    .text()
    .then(parseJson)
    .catch(() => null);
  const message = isObject(body) && isObject(body.error) ? body.error.message : null;
  const fallback = `The server answered with status ${response.status}.`;
  return new ApiError(response.status, typeof message === "string" ? message : fallback);
}

/** Makes the requests of one view, which end when it is left. */
export class Api {
  constructor(
    readonly signal: AbortSignal,
    private readonly onUnauthorized: (error: ApiError) => void,
  ) {}

  whoami() {
    return this.get<Caller>("whoami");
  }

  async changes(path: string, parameters: Parameters): Promise<Page<Change>> {
    return this.page(path, "events", parameters);
  }

  async violations(parameters: Parameters): Promise<Page<Violation>> {
    return this.page("violations", "violations", parameters);
  }

  async counts(parameters: Parameters) {
    return (await this.get<{ counts: Count[] }>("counts", parameters)).counts;
  }

  async tables() {
    return (await this.get<{ tables: Table[] }>("tables")).tables;
  }

  async checks() {
    return (await this.get<{ checks: Check[] }>("checks")).checks;
  }

  proof({ id, source, at }: Change) {
    return this.get<Proof>(`events/${encodeURIComponent(id)}/proof`, { source, at });
  }

  async erasures(id: string) {
    return (await this.get<{ erasures: Erasure[] }>("erasures", { id })).erasures;
  }

  pipeline() {
    return this.get<Pipeline>("pipeline");
  }

  export(parameters: Parameters): Promise<Blob> {
    return this.request("export", parameters, (response) => response.blob());
  }

  /** The API may send an empty page before the end. This never does. */
  private async page<Item>(path: string, list: string, parameters: Parameters) {
    let cursor = parameters.cursor;
    for (;;) {
      const query = { limit: PAGE_SIZE, ...parameters, cursor };
      const reply = await this.get<Record<string, unknown>>(path, query);
      const page = { items: reply[list], next: reply.next } as Page<Item>;
      if (page.items.length > 0 || page.next === null) return page;
      cursor = page.next;
    }
  }

  private async get<Reply>(path: string, parameters: Parameters = {}): Promise<Reply> {
    return parseJson(await this.request(path, parameters, (response) => response.text())) as Reply;
  }

  private async request<Body>(
    path: string,
    parameters: Parameters,
    read: (response: Response) => Promise<Body>,
  ): Promise<Body> {
    const response = await fetch(`api/v1/${path}${queryString(parameters)}`, {
      headers: { Authorization: `Bearer ${token.get() ?? ""}` },
      cache: "no-store",
      signal: this.signal,
    }).catch(() => {
      throw new ApiError(0, "Check that tupletrail serve is running, and your connection to it.");
    });
    if (!response.ok) {
      const error = await refusal(response);
      if (error.status === 401) this.onUnauthorized(error);
      throw error;
    }
    return read(response).catch(() => {
      throw new ApiError(0, "The reply broke off before its end.");
    });
  }
}
