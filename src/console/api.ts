/** The console's way to the server. Addresses are relative, so it also works under a proxy's prefix. */
import { currentToken, signIn } from './sign-in.js';

const RECONNECT_MS = 1000;

export class Problem extends Error {
  constructor(
    message: string,
    /** 0 if the server did not answer. */
    readonly status: number,
    /** Where in the SQL, if that was the cause. */
    readonly position?: { line: number; column: number },
  ) {
    super(message);
  }
}

/** A template tag that escapes each value as one segment. */
export const path = (parts: TemplateStringsArray, ...values: string[]): string =>
  String.raw(parts, ...values.map(encodeURIComponent));

interface Call {
  json?: unknown;
  signal?: AbortSignal;
}

/** If the server wants a token, this asks the user for one and tries again. */
export async function request(method: string, route: string, { json, signal }: Call = {}): Promise<Response> {
  for (;;) {
    const token = currentToken();
    const headers = { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) };
    const response = await fetch(route, { method, headers, signal, body: JSON.stringify(json) }).catch((error) => {
      throw signal?.aborted ? error : new Problem('The server does not answer.', 0);
    });
    if (response.ok) return response;
    if (response.status !== 401) throw await problemOf(response);
    if (token === currentToken()) await signIn();
  }
}

async function problemOf(response: Response): Promise<Problem> {
  const { detail, line, column } = await response.json().catch(() => ({}));
  return new Problem(detail ?? `The server answered ${response.status}.`, response.status, line && { line, column });
}

export const get = async <T>(route: string, signal?: AbortSignal): Promise<T> =>
  (await request('GET', route, { signal })).json();

export const pause = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Passes on a route's unnamed server-sent events, and reconnects until it is aborted or refused.
 * EventSource cannot send a token, so this reads the stream itself.
 */
export async function follow<T>(route: string, signal: AbortSignal, listener: (data: T) => void): Promise<void> {
  while (!signal.aborted) {
    try {
      const { body } = await request('GET', route, { signal });
      const reader = (body as ReadableStream).pipeThrough(new TextDecoderStream()).getReader();
      let rest = '';
      for (let chunk = await reader.read(); !chunk.done && !signal.aborted; chunk = await reader.read()) {
        const events = (rest + chunk.value).split('\n\n');
        rest = events.pop() ?? '';
        for (const event of events) if (event.startsWith('data: ')) listener(JSON.parse(event.slice('data: '.length)));
      }
    } catch (error) {
      if (error instanceof Problem && [400, 403, 404].includes(error.status)) throw error;
    }
    await pause(RECONNECT_MS);
  }
}
