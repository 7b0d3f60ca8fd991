import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { HttpServer } from '../../http/server.js';
import type { Service } from '../../service/api.js';
import { addExamples, addListenFlags, wholeNumber } from '../flags.js';
import type { ListenFlags } from '../listening.js';
import { formatTop } from '../output.js';

interface DemoFlags extends ListenFlags {
  objects: number;
  seed: number;
}

const MEMORY_BYTES = 512 * 2 ** 20;
const TICK_MS = 500;
const TICKS_BETWEEN_PRINTS = 6;

export function register(program: Command): void {
  const command = program
    .command('demo')
    .description('run a server on a simulated city: a week of history, some watches, then a live feed');
  addListenFlags(command)
    .option('--objects <n>', 'how many objects live there', wholeNumber(20, 1_000_000), 300)
    .option('--seed <n>', 'another seed gives another city', wholeNumber(), 1)
    .action(demo);
  addExamples(command, 'cotrail demo', 'cotrail demo --objects 2000 --port 9000');
}

async function demo(flags: DemoFlags, command: Command): Promise<void> {
  const { listenOptions, openLog, stopSignal } = await import('../listening.js');
  const signal = stopSignal();
  const listen = await listenOptions(flags);
  const data = mkdtempSync(join(tmpdir(), 'cotrail-demo-'));
  process.on('exit', () => rmSync(data, { recursive: true, force: true, maxRetries: 3 }));

  const { openService } = await import('../../service/open.js');
  const [service, { startServer }] = await Promise.all([
    openService({ data, memoryBytes: MEMORY_BYTES }),
    import('../../http/server.js'),
  ]);
  const options = { ...listen, service, reading: {}, log: openLog('warn'), kafkaStatus: () => null };
  let server: HttpServer | undefined;
  try {
    server = await startServer(options).catch((error) => {
      if (error.code !== 'EADDRINUSE' || command.getOptionValueSource('port') !== 'default') throw error;
      return startServer({ ...options, port: 0 });
    });
    await simulate(service, server.url, flags, signal);
  } finally {
    await server?.close();
    await service.close();
  }
}

async function simulate(
  service: Service,
  url: string,
  { objects, seed }: DemoFlags,
  signal: AbortSignal,
): Promise<void> {
  const { DemoCity, FAST_FORWARD } = await import('../demo-city.js');
  const city = new DemoCity(service, objects, seed);
  console.error(`Loading a week of a city with ${objects.toLocaleString('en')} objects…`);
  const began = performance.now();
  await city.loadHistory(signal);
  if (signal.aborted) return;
  const { accepted } = (await service.status()).tables[0];
  const loaded = `Loaded ${accepted.toLocaleString('en')} records in ${((performance.now() - began) / 1000).toFixed(1)} s.`;
  const watched = await city.addWatches();

  // On a terminal one frame takes the place of the last, and the watches take turns.
  for (let tick = 0; !signal.aborted; tick++) {
    const document = service.top(
      watched[Math.floor(tick / (process.stdout.isTTY ? 20 : TICKS_BETWEEN_PRINTS)) % watched.length],
    );
    if (process.stdout.isTTY || tick % TICKS_BETWEEN_PRINTS === 0) {
      const pace = city.isInPresent
        ? 'in real time'
        : `${FAST_FORWARD} times as fast as life until it reaches the present`;
      const list = document ? formatTop(document).split('\n') : [];
      const footer = [`${loaded} The feed runs ${pace}.`, `Console: ${url}  (Ctrl-C stops and removes the data)`];
      console.clear();
      console.log([...list.slice(0, (process.stdout.rows || Number.POSITIVE_INFINITY) - 5), '', ...footer].join('\n'));
      if (!process.stdout.isTTY) console.log();
    }
    await Promise.all([city.advance((FAST_FORWARD * TICK_MS) / 1000), sleep(TICK_MS)]);
  }
}
