/** Answers that are sent bit by bit: downloads, which wait for their reader, and events, which cannot. */
import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import type { FastifyReply } from 'fastify';
import { Refusal } from '../rows/refusal.js';
import { LIMITS } from './limits.js';

const HEARTBEAT_MS = 15_000;

/** The reply is not hijacked, so a later failure still reaches the error handler. */
function begin(reply: FastifyReply, contentType: string): void {
  reply.raw.setTimeout(LIMITS.stallMs);
  reply.raw.writeHead(200, { 'content-type': contentType, 'cache-control': 'no-store', 'x-accel-buffering': 'no' });
}

/** A failure before the first chunk is an ordinary problem; a later one breaks the connection, so no part passes for the whole. */
export async function download(
  reply: FastifyReply,
  contentType: string,
  chunks: AsyncIterable<string | Uint8Array>,
): Promise<void> {
  const response = reply.raw;
  for await (const chunk of chunks) {
    if (!response.headersSent) begin(reply, contentType);
    if (response.destroyed) return;
    if (!response.write(chunk)) await drainedOrClosed(response);
  }
  response.end();
}

async function drainedOrClosed(response: ServerResponse): Promise<void> {
  const settled = new AbortController();
  await Promise.race(['drain', 'close'].map((event) => once(response, event, { signal: settled.signal })));
  settled.abort();
}

/** One server-sent event. `json` has no line break, as JSON never needs one. */
export const eventText = (json: string, name?: string): string => `${name ? `event: ${name}\n` : ''}data: ${json}\n\n`;

export interface Subscriber {
  send(event: string): void;
  end(event: string): void;
  /** Runs `release` when the subscriber has gone, or now if it has. */
  onClose(release: () => void): void;
}

/** Events are never skipped. A subscriber that falls too far behind is cut off, and starts afresh when it returns. */
export class Subscribers {
  private readonly responses = new Set<ServerResponse>();
  private readonly heartbeat = setInterval(() => this.beat(), HEARTBEAT_MS).unref();

  constructor(private readonly onCutOff: () => void) {}

  get count(): number {
    return this.responses.size;
  }

  /** The answer begins with the first event, so until then the request can still be refused. */
  add(reply: FastifyReply): Subscriber {
    this.refuseIfFull();
    const response = reply.raw;
    const onClose = (release: () => void): void => (response.closed ? release() : void response.once('close', release));
    this.responses.add(response);
    onClose(() => this.responses.delete(response));

    // The first event, a whole snapshot, is no sign of slowness while it drains.
    let graceBytes = 0;
    const send = (event: string): void => {
      if (response.destroyed || response.writableEnded) return;
      if (!response.headersSent) {
        begin(reply, 'text/event-stream');
        graceBytes = event.length;
        response.write(event, () => {
          graceBytes = 0;
        });
      } else if (
        response.writableLength - graceBytes >
        Math.min(LIMITS.backlogBytes, LIMITS.allBacklogsBytes / this.count)
      ) {
        this.onCutOff();
        response.destroy();
      } else response.write(event);
    };
    const end = (event: string): void => {
      send(event);
      response.end();
    };
    return { send, end, onClose };
  }

  close(): void {
    clearInterval(this.heartbeat);
    for (const response of this.responses) {
      if (response.headersSent && response.writableLength === 0) response.end();
      else response.destroy();
    }
  }

  private refuseIfFull(): void {
    if (this.count >= LIMITS.subscribers) {
      throw new Refusal(
        'overloaded',
        `there are ${LIMITS.subscribers} subscribers already. Read the Kafka topics instead.`,
      );
    }
    let backlogBytes = 0;
    for (const response of this.responses) backlogBytes += response.writableLength;
    if (backlogBytes > LIMITS.allBacklogsBytes) {
      throw new Refusal('overloaded', 'other subscribers are still taking their snapshots. Try again shortly.');
    }
  }

  /** Keeps proxies from closing a quiet stream, and finds clients that vanished. */
  private beat(): void {
    for (const response of this.responses) {
      if (response.headersSent && !response.writableEnded && response.writableLength === 0) response.write(':\n\n');
    }
  }
}
