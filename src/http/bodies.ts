/** Reads request bodies, within a limit for each and one for all together. */
import type { FastifyReply, FastifyRequest } from 'fastify';
import { Refusal } from '../rows/refusal.js';
import { LIMITS, megabytes } from './limits.js';
import { HttpRefusal } from './problem.js';

export const mediaTypeOf = (request: FastifyRequest): string =>
  (request.headers['content-type'] ?? '').split(';')[0].trim().toLowerCase();

export class Bodies {
  private heldBytes = 0;

  /** The bytes count as held until the request is answered. */
  async bytes({ raw, headers }: FastifyRequest, reply: FastifyReply, limitBytes: number): Promise<Buffer> {
    if ((headers['content-encoding'] ?? 'identity') !== 'identity') {
      throw new HttpRefusal(415, 'send the body as it is, with no Content-Encoding');
    }
    const refuseSize = (bytes: number): void => {
      if (bytes <= limitBytes) return;
      throw new Refusal('too-large', `a body may take ${megabytes(limitBytes)} here. Send it in several requests.`);
    };
    refuseSize(Number(headers['content-length'] ?? 0));

    const chunks: Buffer[] = [];
    let size = 0;
    let held = 0;
    reply.raw.once('close', () => {
      this.heldBytes -= held;
    });
    try {
      // A refused request must stay open to be answered; the rest of its body is discarded.
      for await (const chunk of raw.iterator({ destroyOnReturn: false })) {
        size += chunk.length;
        refuseSize(size);
        if (this.heldBytes + chunk.length > LIMITS.heldBodyBytes) {
          throw new Refusal('overloaded', 'too many large requests are in progress. Try again shortly.');
        }
        if (reply.raw.closed) break;
        held += chunk.length;
        this.heldBytes += chunk.length;
        chunks.push(chunk);
      }
    } catch (error) {
      raw.resume();
      if (error instanceof Refusal) throw error;
    }
    if (!raw.readableEnded) throw new Refusal('invalid', 'the body was cut short');
    return Buffer.concat(chunks, size);
  }

  /** No body reads as `{}`. */
  async json(request: FastifyRequest, reply: FastifyReply): Promise<unknown> {
    const bytes = await this.bytes(request, reply, LIMITS.jsonBodyBytes);
    if (bytes.length === 0) return {};
    if (mediaTypeOf(request) !== 'application/json') {
      throw new HttpRefusal(415, 'send the body with "Content-Type: application/json"');
    }
    try {
      return JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
    } catch (error) {
      throw new Refusal('invalid', `the body is not JSON: ${(error as Error).message}`);
    }
  }
}
