/** The engine's thread. */
import { type MessagePort, parentPort } from 'node:worker_threads';
import { answerCalls } from '../runtime/threads.js';
import { RocksStore } from '../store/rocks-store.js';
import type { ServiceOptions } from './api.js';
import { type Core, openCore } from './core.js';

const TICK_MS = 1000;

let core: Core;

async function open(options: ServiceOptions): Promise<void> {
  core = await openCore(await RocksStore.open(options.data, options), options, Date.now, emit);
  // What fails here is tried again at the next tick, and the engine's status says why writes are refused.
  setInterval(() => core.tick().catch(() => {}), TICK_MS);
}

const emit = answerCalls(parentPort as MessagePort, (method, parameters) =>
  method === 'open'
    ? open(parameters[0] as ServiceOptions)
    : Reflect.apply(core[method as keyof Core], core, parameters),
);
