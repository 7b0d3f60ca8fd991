import { Worker } from 'node:worker_threads';
import { TopLists } from '../collisions/top-lists.js';
import { callsTo } from '../runtime/threads.js';
import type { Service, ServiceOptions } from './api.js';
import type { Core, CoreEvent } from './core.js';
import { createFacade } from './facade.js';

/** By way of the package's root, so that it is found from the sources too. */
const WORKER = new URL('../../dist/service/worker.js', import.meta.url);

/** Opens a data folder, with the engine on a thread of its own. */
export async function openService(options: ServiceOptions): Promise<Service> {
  // The program's own flags, such as --input-type, may make no sense to a worker.
  const worker = new Worker(WORKER, { execArgv: [] });
  let closing = false;
  const call = callsTo<Core & { open(options: ServiceOptions): void }, CoreEvent>(
    worker,
    (event) => facade.onEvent(event),
    (cause) => closing || facade.onDeath(cause),
  );
  const stop = async (): Promise<void> => {
    closing = true;
    await worker.terminate();
  };
  const facade = createFacade(call, new TopLists(), () => call('close', []).finally(stop));
  const { data, mustExist, sliceMs, windowMs, memoryBytes, sql, clock } = options;
  await call('open', [{ data, mustExist, sliceMs, windowMs, memoryBytes, sql, clock }]).catch(async (error) => {
    await stop();
    throw error;
  });
  return facade.service;
}
