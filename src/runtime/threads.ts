/**
 * Calls an object's methods across a thread's port. Replies and events share the port, so they arrive in the order
 * in which they were made: that is why a write resolves only after the documents that it changed.
 */
import type { MessagePort, Worker } from 'node:worker_threads';
import { Refusal, type RefusalKind } from '../rows/refusal.js';

interface Call {
  id: number;
  method: string;
  parameters: unknown[];
}

type Failure = { message: string; stack?: string; kind?: RefusalKind; details?: Refusal['details'] };
type Reply = { id: number; value: unknown } | { id: number; failure: Failure } | { event: unknown };

type Method = (...parameters: never[]) => unknown;

export type Remote<Target extends Record<keyof Target, Method>> = <Name extends keyof Target & string>(
  method: Name,
  parameters: Parameters<Target[Name]>,
  transfer?: ArrayBuffer[],
) => Promise<Awaited<ReturnType<Target[Name]>>>;

/** Answers calls on `port`. Each method starts as its call arrives. Returns the way to send an event. */
export function answerCalls(
  port: MessagePort,
  invoke: (method: string, parameters: unknown[]) => unknown,
): (event: unknown) => void {
  port.on('message', async ({ id, method, parameters }: Call) => {
    try {
      port.postMessage({ id, value: await invoke(method, parameters) });
    } catch (error) {
      const { message, stack } = error as Error;
      const refusal = error instanceof Refusal ? { kind: error.kind, details: error.details } : {};
      port.postMessage({ id, failure: { message, stack, ...refusal } });
    }
  });
  return (event) => port.postMessage({ event });
}

/** Once the worker has ended, every call is refused, with the cause. */
export function callsTo<Target extends Record<keyof Target, Method>, Event>(
  worker: Worker,
  onEvent: (event: Event) => void,
  onEnd: (cause: Refusal) => void,
): Remote<Target> {
  const waiting = new Map<number, { resolve: (value: never) => void; reject: (error: Error) => void }>();
  let lastId = 0;
  let ended: Refusal | undefined;
  const end = (cause: string): void => {
    if (ended) return;
    ended = new Refusal('unavailable', `the engine has stopped${cause}`);
    for (const { reject } of waiting.values()) reject(ended);
    waiting.clear();
    onEnd(ended);
  };
  worker.on('error', (error: Error) => end(` (${error.message}). Restart cotrail: what was acknowledged is on disk`));
  worker.on('exit', () => end(''));
  worker.on('message', (reply: Reply) => {
    if ('event' in reply) return onEvent(reply.event as Event);
    const call = waiting.get(reply.id);
    waiting.delete(reply.id);
    if ('value' in reply) return call?.resolve(reply.value as never);
    const { message, stack, kind, details } = reply.failure;
    call?.reject(kind ? new Refusal(kind, message, details) : Object.assign(new Error(message), { stack }));
  });
  return (method, parameters, transfer) =>
    new Promise((resolve, reject) => {
      if (ended) throw ended;
      worker.postMessage({ id: ++lastId, method, parameters }, transfer);
      waiting.set(lastId, { resolve, reject });
    });
}
