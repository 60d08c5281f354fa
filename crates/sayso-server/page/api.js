// The server, and the token that opens it. The token is never a cookie, so no other site can have it sent.

const KEY = "sayso-token";

export const token = () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);
export const keep = (secret, lasts) => (lasts ? localStorage : sessionStorage).setItem(KEY, secret);

export function signOut() {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
  dispatchEvent(new Event("signedout"));
}

/** Gets `path`, or posts `body` to it. A text is sent as it is. */
export async function api(path, body, secret = token()) {
  const request = { headers: { Authorization: `Bearer ${secret}` }, signal: AbortSignal.timeout(60_000) };
  if (body !== undefined) {
    Object.assign(request, { method: "POST", body: typeof body === "string" ? body : JSON.stringify(body) });
    request.headers["Content-Type"] = "application/json";
  }
  const response = await fetch(`v1/${path}`, request).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  // A number that a float would round is shown as it was written.
  const exact = (_, value, { source } = {}) => (Number.isInteger(value) && !Number.isSafeInteger(value) ? (source ?? value) : value);
  const reply = await response.text().then((text) => JSON.parse(text, exact)).catch(() => undefined);
  if (response.status === 401 && secret === token()) signOut();
  if (response.ok && reply) return reply;
  const cause = reply?.error ?? `the server answered ${response.status}`;
  throw new Error(`${cause[0].toUpperCase()}${cause.slice(1)}.`);
}
