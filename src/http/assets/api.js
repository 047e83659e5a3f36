// Calls to the server. Paths are relative, so the page also works behind a proxy's prefix.

import { savedToken } from "./token.js";

// An error with a `message` that names the cause and the fix, and the spec's `field` if there is one.
export class Problem extends Error {
  constructor(message, field = "", code = "") {
    super(message);
    Object.assign(this, { field, code });
  }
}

// The answer's text.
export async function call(path, { method, body, signal } = {}) {
  const headers = savedToken() ? { authorization: `Bearer ${savedToken()}` } : {};
  let response, text;
  try {
    response = await fetch(path, { method: method ?? (body ? "POST" : "GET"), headers, body, signal });
    text = await response.text();
  } catch {
    throw new Problem("The server did not answer. Check that it is running.");
  }
  if (response.ok) return text;
  if (response.status === 401) dispatchEvent(new Event("unauthorized"));
  if (response.headers.get("content-type") !== "application/problem+json") {
    throw new Problem(`The answer was ${response.status}, and did not come from splitplan. Check the proxy in front of it.`);
  }
  const { detail, field, code } = JSON.parse(text);
  throw new Problem(detail, field, code);
}

// Runs one piece of work at a time. Starting another abandons the last, whose outcome is never shown.
export class Latest {
  #current = new AbortController();

  abandon() {
    this.#current.abort();
  }

  async run(work, show, showError) {
    this.abandon();
    const { signal } = (this.#current = new AbortController());
    try {
      const outcome = await work(signal);
      if (!signal.aborted) show(outcome);
    } catch (error) {
      if (!signal.aborted) showError(error);
    }
  }
}

// A size or a snapshot id can have more digits than a JavaScript number. The API takes either as a string.
export function parseExactly(text) {
  return JSON.parse(text, (_, value, context) => {
    if (!Number.isInteger(value) || Number.isSafeInteger(value)) return value;
    if (!context) throw new Problem("A number is too long for this browser. Put quotes around it.");
    return context.source;
  });
}
