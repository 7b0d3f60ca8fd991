/** Apache Flink in a JVM of its own, from jars that Maven fetches once into an ignored folder. */
import { execFileSync, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, renameSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Writable } from 'node:stream';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { withFolder } from '../../cotrail.js';

const near = (name: string): string => fileURLToPath(new URL(name, import.meta.url));
const POM = near('pom.xml');
const JARS = near(`../../../.cache/flink/${createHash('sha256').update(readFileSync(POM)).digest('hex').slice(0, 12)}`);

const settingsFor = (folder: string): Record<string, string | number | boolean> => ({
  'parallelism.default': availableParallelism(),
  'pipeline.object-reuse': true,
  'state.backend.type': 'rocksdb',
  'state.backend.rocksdb.use-bloom-filter': true,
  'taskmanager.memory.managed.size': '2gb',
  'execution.checkpointing.interval': '10s',
  'execution.checkpointing.incremental': true,
  'execution.checkpointing.dir': pathToFileURL(folder).href,
  // Or the clock would run on while a finished job waits for its last checkpoint.
  'execution.checkpointing.checkpoints-after-tasks-finish': false,
  'restart-strategy.type': 'none',
  'table.exec.mini-batch.enabled': true,
  'table.exec.mini-batch.allow-latency': '5s',
  'table.exec.mini-batch.size': 100_000,
  'table.exec.sink.upsert-materialize': 'none',
  'io.tmp.dirs': folder,
  'rest.bind-address': '127.0.0.1',
  'jobmanager.bind-host': '127.0.0.1',
  'taskmanager.bind-host': '127.0.0.1',
});

export interface Flink {
  input: Writable;
  /** Resolves at the next job's first record. */
  started(): Promise<unknown>;
  /** The time since then, and the last value for each key of a SELECT. */
  finished(): Promise<{ seconds: number; rows: Map<number, number> }>;
}

/** Runs the jobs, each a list of statements, one after another. */
export const withFlink = <Result>(jobs: string[][], use: (flink: Flink) => Promise<Result>): Promise<Result> =>
  withFolder(async (folder) => {
    if (!existsSync(JARS)) {
      console.log('  Fetching Apache Flink through Maven (once)');
      const goal = ['dependency:copy-dependencies', `-DoutputDirectory=${JARS}.part`];
      execFileSync('mvn', ['-B', '-q', '-f', POM, ...goal], { stdio: ['ignore', 2, 2] });
      renameSync(`${JARS}.part`, JARS);
    }
    const classes = ['-cp', [join(JARS, '*'), folder].join(delimiter)];
    execFileSync('javac', [...classes, '-proc:none', '-d', folder, near('Jobs.java')], { stdio: 'pipe' });
    const settings = Object.entries(settingsFor(folder)).map(([name, value]) => `SET ${name}=${value}`);
    const scripts = jobs.map((statements) => [...settings, ...statements].join(';'));
    const jvm = spawn('java', [
      '-Xmx4g',
      '-XX:+UseParallelGC',
      '-XX:+UseTransparentHugePages',
      ...classes,
      'Jobs',
      ...scripts,
    ]);
    process.once('exit', () => jvm.kill('SIGKILL'));
    const closed = new Promise((resolve) => jvm.on('close', resolve));
    let errors = '';
    jvm.stderr.on('data', (text) => {
      errors += text;
    });
    // Its death is reported by `next`, with the reason.
    jvm.stdin.on('error', () => {});
    const lines = createInterface(jvm.stdout)[Symbol.asyncIterator]();
    const next = async (): Promise<string> => {
      const { value, done } = await lines.next();
      if (done) throw new Error(`Flink stopped:\n${await closed.then(() => errors)}`);
      return value;
    };
    const finished: Flink['finished'] = async () => {
      const [seconds, rows] = [Number(await next()), new Map<number, number>()];
      for (let line = await next(); line !== 'done'; line = await next()) {
        rows.set(...(line.split(' ').map(Number) as [number, number]));
      }
      return { seconds, rows };
    };
    return use({ input: jvm.stdin, started: next, finished }).finally(() => {
      jvm.kill('SIGKILL');
      return closed;
    });
  });
