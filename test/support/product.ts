/** Runs the built product as a user would: `npm run build` comes first. */
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished, vi } from 'vitest';

const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

type Environment = Record<string, string>;

export interface Outcome {
  status: number | null;
  stdout: string;
  stderr: string;
}

export interface Running {
  child: ChildProcess;
  /** Grows while it runs. */
  output: Outcome;
  exited: Promise<Outcome>;
  /** Waits until standard output or standard error matches. */
  printed(pattern: RegExp): Promise<RegExpExecArray>;
  stop(signal?: NodeJS.Signals): Promise<Outcome>;
}

/** Starts `cotrail ...args`. The caller's own COTRAIL_ variables do not reach it. */
export function start(args: string[], env: Environment = {}): Running {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('COTRAIL_'));
  const child = spawn(process.execPath, [MAIN, ...args], { env: { ...Object.fromEntries(inherited), ...env } });
  const output: Outcome = { status: null, stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  const exited = once(child, 'close').then(([status]) => Object.assign(output, { status }));
  const ended = exited.then(() => true);

  async function printed(pattern: RegExp) {
    for (let over = false; ;) {
      const match = pattern.exec(output.stdout) ?? pattern.exec(output.stderr);
      if (match) return match;
      if (over) throw new Error(`cotrail ${args[0]} ended without printing ${pattern}:\n${output.stderr}`);
      over = await Promise.race([ended, new Promise<boolean>((resolve) => setTimeout(resolve, 10, false))]);
    }
  }
  function stop(signal: NodeJS.Signals = 'SIGTERM') {
    child.kill(signal);
    return exited;
  }
  return { child, output, exited, printed, stop };
}

/** Runs `cotrail ...args` to its end. */
export const cli = (args: string[], env?: Environment) => start(args, env).exited;

export interface ServeOptions {
  /** Left out, a new folder that `dispose` removes. */
  data?: string;
  args?: string[];
  env?: Environment;
  /** False returns once it listens, without waiting for /readyz. */
  ready?: boolean;
}

/** A body that is not text or bytes goes as JSON. */
export function restOf(url: string, token?: string) {
  const request = (method: string, path: string, body?: unknown, headers: Record<string, string> = {}) =>
    fetch(url + path, {
      method,
      headers: {
        ...(token ? { authorization: `Bearer ${token}` } : {}),
        ...(body === undefined ? {} : { 'content-type': 'application/json' }),
        ...headers,
      },
      body: body === undefined || typeof body === 'string' || body instanceof Buffer ? body : JSON.stringify(body),
    });
  /** The answer's JSON; throws unless it is a success. */
  async function call(...parameters: Parameters<typeof request>) {
    const response = await request(...parameters);
    const text = await response.text();
    if (!response.ok) throw new Error(`${parameters[0]} ${parameters[1]}: ${response.status} ${text}`);
    return text ? JSON.parse(text) : undefined;
  }
  return {
    url,
    request,
    call,
    send: (table: string, rows: object[]) => call('POST', `/v1/tables/${table}/rows`, rows),
    sql: (sql: string) => call('POST', '/v1/sql', { sql }),
    watch: (no: string, settings = {}) => call('PUT', `/v1/watches/${encodeURIComponent(no)}`, settings),
    top: (no: string) => call('GET', `/v1/watches/${encodeURIComponent(no)}/top`),
  };
}

/** A server on a free port, for `beforeAll`. Call `dispose` afterwards. */
export async function startProduct({ data, args = [], env = {}, ready = true }: ServeOptions = {}) {
  const folder = data ?? mkdtempSync(join(tmpdir(), 'cotrail-test-'));
  const running = start(['serve', '--data', folder, '--port', '0', ...args], env);
  async function dispose() {
    await running.stop('SIGKILL');
    if (!data) rmSync(folder, { recursive: true, force: true });
  }
  try {
    const rest = restOf((await running.printed(/listening on (https?:[^"]+)/))[1], env.COTRAIL_TOKEN);
    if (ready) await vi.waitFor(() => rest.call('GET', '/readyz'), { timeout: 50_000 });
    return { ...running, ...rest, data: folder, dispose };
  } catch (error) {
    await dispose();
    throw error;
  }
}

export type Product = Awaited<ReturnType<typeof startProduct>>;

/** A server that is killed when the test ends. */
export async function serve(options?: ServeOptions): Promise<Product> {
  const product = await startProduct(options);
  onTestFinished(product.dispose);
  return product;
}
