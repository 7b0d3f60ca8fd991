import { Worker } from 'node:worker_threads';
import { expect, test } from 'vitest';
import { TopLists } from '../../src/collisions/top-lists.js';
import { callsTo } from '../../src/runtime/threads.js';
import { createFacade } from '../../src/service/facade.js';

test('when the worker dies, calls in flight, later calls and reads all say so', async () => {
  const source = "require('node:worker_threads').parentPort.on('message', () => { throw new Error('out of luck') })";
  const call = callsTo(
    new Worker(source, { eval: true }),
    () => {},
    (cause) => onDeath(cause),
  );
  const { service, onDeath } = createFacade(call as never, new TopLists(), async () => {});
  const failure = { kind: 'unavailable', message: expect.stringMatching(/engine has stopped \(out of luck\)/) };
  await expect(service.watch('a')).rejects.toMatchObject(failure);
  await expect(service.status()).rejects.toMatchObject(failure);
  expect(() => service.top('a')).toThrow(/engine has stopped/);
  expect(await service.failed).toMatchObject(failure);
});
