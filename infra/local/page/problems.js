// Failed requests, in words for whoever is looking at the page.

const UNREACHABLE = "The local stack did not answer. It needs twotier dev to be running.";
const BROKEN =
  "The stack cannot do that just now. The cause is in handlers.log, in its data folder.";

export class Problem extends Error {
  /** A refusal (4xx) says what to change, and a 502 what the model did. The rest is for a log. */
  constructor({ detail, status }) {
    super(!detail || (status >= 500 && status !== 502) ? BROKEN : detail);
    this.status = status;
  }
}

/** For `catch`: a TypeError is how fetch says that the connection failed. */
export function unreachable(error) {
  throw error instanceof TypeError ? new Problem({ detail: UNREACHABLE }) : error;
}

/** For `catch`, where something that is not there (any more) is no failure. */
export function unlessGone(error) {
  if (error.status !== 404) throw error;
}

export async function checked(fetching) {
  const response = await fetching.catch(unreachable);
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Problem({ detail, status: response.status });
}
