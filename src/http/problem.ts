/** Every failure leaves as application/problem+json (RFC 9457). */
import { STATUS_CODES } from 'node:http';
import type { Duplex } from 'node:stream';
import type { FastifyError, FastifyReply } from 'fastify';
import { Refusal } from '../rows/refusal.js';
import { STATUS_OF } from './protocol.js';

const PROBLEM_TYPE = 'application/problem+json';

/** A refusal that only HTTP has a name for. */
export class HttpRefusal extends Error {
  constructor(
    readonly statusCode: number,
    message: string,
  ) {
    super(message);
  }
}

export interface Problem extends Record<string, string | number | undefined> {
  status: number;
  title: string | undefined;
  detail: string;
}

const problem = (status: number, detail: string): Problem => ({ title: STATUS_CODES[status], status, detail });

/** The message of a fault stays inside, as it may hold anybody's data. */
export function problemOf(error: Error & Partial<FastifyError>): Problem {
  if (error instanceof Refusal) return { ...error.details, ...problem(STATUS_OF[error.kind], error.message) };
  if (error.statusCode && error.statusCode < 500) return problem(error.statusCode, error.message);
  return problem(500, 'cotrail met a fault of its own. Its log says where.');
}

export function sendProblem(reply: FastifyReply, problem: Problem): void {
  if (problem.status === 401) reply.header('www-authenticate', 'Bearer');
  if (problem.status === 429) reply.header('retry-after', '1');
  // Closing on a client that is still sending would reset the connection before it has read why.
  reply.removeHeader('connection');
  reply.code(problem.status).type(PROBLEM_TYPE).send(problem);
}

/** For bytes that never became a request. */
export function refuseConnection(error: NodeJS.ErrnoException, socket: Duplex): void {
  const refusal =
    error.code === 'HPE_HEADER_OVERFLOW'
      ? problem(431, 'the address and headers of a request may take 16 KB together')
      : error.code === 'ERR_HTTP_REQUEST_TIMEOUT'
        ? problem(408, 'the request took too long to arrive')
        : problem(400, 'this is not HTTP/1.1');
  const head = `HTTP/1.1 ${refusal.status} ${refusal.title}\r\ncontent-type: ${PROBLEM_TYPE}\r\nconnection: close`;
  socket.end(`${head}\r\n\r\n${JSON.stringify(refusal)}`, () => socket.destroy());
}
