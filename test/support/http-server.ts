/** The REST server in this process, on a real service. */
import { type IncomingMessage, type RequestOptions, request } from 'node:http';
import { pino } from 'pino';
import { expect, onTestFinished } from 'vitest';
import { type ServerOptions, startServer } from '../../src/http/server.js';
import { type NamedToken, Tokens } from '../../src/http/tokens.js';
import type { Service } from '../../src/service/api.js';
import { openService } from '../../src/service/open.js';
import { scratchFolder } from './folders.js';
import { restOf } from './product.js';

export const START = Date.UTC(2024, 0, 1);
export const SLICE = 900_000;

/** `no` at the place ('1', ci), a second into the slice. */
export const seen = (no: string, slice: number, ci = 'a') => ({ no, ct: START + slice * SLICE + 1000, lac: '1', ci });

interface Options extends Partial<Pick<ServerOptions, 'reading' | 'kafkaStatus'>> {
  tokens?: NamedToken[];
  /** Takes the place of some of the service's methods, to make it fail or wait. */
  overrides?: Partial<Service>;
}

export async function httpServer({
  tokens = [],
  overrides = {},
  reading = {},
  kafkaStatus = () => null,
}: Options = {}) {
  const service = await openService({ data: scratchFolder() });
  const logged: string[] = [];
  const server = await startServer({
    host: '127.0.0.1',
    port: 0,
    tokens: new Tokens(tokens),
    service: Object.assign(Object.create(service), overrides),
    log: pino({ level: 'debug' }, { write: (line) => logged.push(line) }),
    reading,
    kafkaStatus,
  });
  onTestFinished(() => server.close().then(() => service.close()));
  return { ...restOf(server.url, tokens[0]?.token), routes: server.routes, close: server.close, service, logged };
}

/** A request that goes as it is written: fetch would tidy its path and set its Host. */
export function rawRequest(url: string, options: RequestOptions, body?: string): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const sent = request(url, { agent: false, ...options }, resolve).on('error', reject);
    onTestFinished(() => void sent.destroy());
    sent.end(body);
  });
}

export async function expectProblem(answer: Promise<Response>, status: number, detail: RegExp) {
  const response = await answer;
  const problem = await response.json();
  expect(problem).toMatchObject({ status, detail: expect.stringMatching(detail) });
  expect([response.status, response.headers.get('content-type')]).toEqual([
    status,
    expect.stringMatching(/^application\/problem\+json/),
  ]);
  return problem;
}

/** Server-sent events, each as [name, data]. */
export async function* eventsOf(answer: Promise<Response>) {
  const response = await answer;
  expect(response.headers.get('content-type')).toBe('text/event-stream');
  let rest = '';
  for await (const chunk of (response.body as ReadableStream).pipeThrough(new TextDecoderStream())) {
    const blocks = (rest + chunk).split('\n\n');
    rest = blocks.pop() ?? '';
    for (const block of blocks) {
      const data = /^data: (.*)$/m.exec(block)?.[1];
      if (data) yield [/^event: (.*)$/m.exec(block)?.[1] ?? 'message', JSON.parse(data)];
    }
  }
}

/** Patient enough for a busy machine. */
export const eventually = <T>(read: () => T | Promise<T>) => expect.poll(read, { timeout: 30_000 });
