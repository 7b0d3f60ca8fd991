import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratchFolder } from '../support/folders.js';

const WRITES = 40;
/** Each purge moves RocksDB on to a new write-ahead file, while the writes go on. */
const PROGRAM = `
  import { writeSync } from 'node:fs';
  import { RocksStore } from '${new URL('../../dist/store/rocks-store.js', import.meta.url)}';
  const store = await RocksStore.open(process.argv[1]);
  for (let n = 0; n < ${WRITES}; n++) {
    if (n % 10 === 5) await store.purge('log');
    if (n % 10 === 8) void store.purge('log');
    void store.write('log', [{ kind: 'put', key: Buffer.of(n), value: Buffer.from('entry ' + n + ';') }]);
    await store.sync();
    writeSync(1, 'acknowledged ' + n + ';');
  }
  await store.close();`;

const canTrace = spawnSync('strace', ['true']).status === 0;

test.runIf(canTrace)('a trace shows each write, its file and its folder synced before it is acknowledged', () => {
  const [data, trace] = [scratchFolder(), join(scratchFolder(), 'trace')];
  const tracing = ['-f', '-y', '-z', '-s', '100', '-e', 'trace=write,fdatasync,fsync,openat', '-o', trace];
  execFileSync('strace', [...tracing, process.execPath, '--input-type=module', '-e', PROGRAM, data]);

  const fileOf = new Map<string, string>();
  const [syncedEntries, syncedNames, created] = [new Set<string>(), new Set<string>(), new Set<string>()];
  const durable: boolean[] = [];
  for (const line of readFileSync(trace, 'utf8').split('\n')) {
    const file = /(\d+\.log)>/.exec(line)?.[1];
    const [, word, entry] = /(entry|acknowledged) (\d+);/.exec(line) ?? [];
    if (file && line.includes('O_CREAT')) created.add(file);
    else if (file && word === 'entry') fileOf.set(entry, file);
    else if (file && line.includes('fdatasync(')) {
      for (const [written, to] of fileOf) if (to === file) syncedEntries.add(written);
    } else if (/fsync\(\d+<.*rocksdb>/.test(line)) for (const name of created) syncedNames.add(name);
    else if (word === 'acknowledged')
      durable.push(syncedEntries.has(entry) && syncedNames.has(fileOf.get(entry) ?? ''));
  }
  expect(durable).toEqual(Array(WRITES).fill(true));
  expect(new Set(fileOf.values()).size).toBeGreaterThan(4);
});
