/** Talks to a running server. It uses node:http, as fetch gives up on slow answers and rewrites an id such as `..`. */
import { randomUUID } from 'node:crypto';
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { BACKFILL_LEASE_MS, refusalKindOf } from '../http/protocol.js';
import { Refusal } from '../rows/refusal.js';

export interface Call {
  query?: Record<string, string | number | boolean | undefined>;
  json?: unknown;
  /** Sent as it is; give its type in `headers`. */
  body?: Uint8Array | string;
  headers?: Record<string, string>;
}

const OVERLOAD_PATIENCE_MS = 5 * 60_000;

/** A template tag that escapes each value as one segment: path`/v1/watches/${no}/top`. */
export const path = (parts: TemplateStringsArray, ...values: string[]): string =>
  String.raw(parts, ...values.map(encodeURIComponent));

/** An answer other than success is thrown as a `Refusal`, with the server's own words. */
export class Client {
  private readonly base: URL;

  constructor(
    url: string,
    private readonly token = process.env.COTRAIL_TOKEN,
  ) {
    this.base = new URL(url);
  }

  /** The answer's JSON, or undefined if it has no body. */
  async call<T>(method: string, route: string, call: Call = {}): Promise<T> {
    const body = await text(await this.open(method, route, call));
    return body ? JSON.parse(body) : (undefined as T);
  }

  /** The answer as a stream. A request that met 429 was not applied, so it is sent again. */
  async open(method: string, route: string, call: Call = {}): Promise<IncomingMessage> {
    for (const deadline = Date.now() + OVERLOAD_PATIENCE_MS; ;) {
      const response = await this.send(method, route, call);
      const status = response.statusCode ?? 0;
      if (status < 300) return response;
      const refusal = await this.refusalOf(response, status);
      if (status !== 429 || Date.now() > deadline) throw refusal;
      await sleep(1000 * (Number(response.headers['retry-after']) || 1));
    }
  }

  /** The server-sent events of a route, until the server ends them. */
  async *events<T>(route: string): AsyncGenerator<{ name: string; data: T }> {
    let rest = '';
    for await (const chunk of (await this.open('GET', route)).setEncoding('utf8')) {
      const events = (rest + chunk).split('\n\n');
      rest = events.pop() ?? '';
      for (const event of events) {
        const [, name = 'message', json] = /^(?:event: (\w+)\n)?data: (.*)$/s.exec(event) ?? [];
        if (json) yield { name, data: JSON.parse(json) };
      }
    }
  }

  /** Marks the server's lists `catchingUp` while `work` runs. If this process dies, the mark lapses by itself. */
  async backfilling<T>(work: () => Promise<T>): Promise<T> {
    const lease = path`/v1/backfills/${randomUUID()}`;
    await this.call('PUT', lease);
    // A server that cannot be reached fails `work` too, with the better message.
    const tell = (method: string): Promise<unknown> => this.call(method, lease).catch(() => {});
    let renewal: Promise<unknown> = Promise.resolve();
    const timer = setInterval(() => {
      renewal = renewal.then(() => tell('PUT'));
    }, BACKFILL_LEASE_MS / 4);
    try {
      return await work();
    } finally {
      clearInterval(timer);
      await renewal.then(() => tell('DELETE'));
    }
  }

  private send(method: string, route: string, { query = {}, json, body, headers }: Call): Promise<IncomingMessage> {
    const given = Object.entries(query).filter(([, value]) => value !== undefined);
    const search = new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)]));
    const options = {
      method,
      path: `${this.base.pathname.replace(/\/$/, '')}${route}${search.size > 0 ? `?${search}` : ''}`,
      headers: {
        ...(this.token ? { authorization: `Bearer ${this.token}` } : {}),
        ...(json === undefined ? {} : { 'content-type': 'application/json' }),
        ...headers,
      },
    };
    return new Promise((resolve, reject) => {
      (this.base.protocol === 'https:' ? httpsRequest : httpRequest)(this.base, options, resolve)
        .on('error', (error) => reject(this.unreachable(error)))
        .end(json === undefined ? body : JSON.stringify(json));
    });
  }

  private unreachable({ code = '', message }: NodeJS.ErrnoException): Refusal {
    const cure = /CERT|SIGNATURE/.test(code)
      ? 'To trust its certificate, name the file in NODE_EXTRA_CA_CERTS.'
      : 'Check --url, or start a server with `cotrail serve`.';
    return new Refusal('unavailable', `no answer from ${this.base.origin} (${message || code}). ${cure}`);
  }

  private async refusalOf(response: IncomingMessage, status: number): Promise<Refusal> {
    const body = await text(response);
    if (!response.headers['content-type']?.startsWith('application/problem+json')) {
      return new Refusal(
        'unavailable',
        `${this.base.origin} answered ${status}, and not as cotrail does. Check --url.`,
      );
    }
    const { detail, ...details } = JSON.parse(body);
    const cure = status === 401 ? " Put the server's token in COTRAIL_TOKEN." : '';
    return new Refusal(refusalKindOf(status), detail + cure, details);
  }
}
