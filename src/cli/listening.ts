/** What `serve` and `demo` share: where to listen, whom to let in, and when to stop. */
import { readFile } from 'node:fs/promises';
import { createSecureContext } from 'node:tls';
import { type Logger, pino } from 'pino';
import { isLoopback } from '../http/access.js';
import { traceOf } from '../http/fault.js';
import type { ServerOptions } from '../http/server.js';
import { type NamedToken, parseTokens, Tokens } from '../http/tokens.js';
import { ExitCode, WrongCall } from './exit.js';

export interface ListenFlags {
  host: string;
  port: number;
  tokens?: string;
  tlsCert?: string;
  tlsKey?: string;
}

/** Everything here is checked before the data folder is touched. */
export async function listenOptions(
  flags: ListenFlags,
): Promise<Pick<ServerOptions, 'host' | 'port' | 'tokens' | 'tls'>> {
  const { host, port } = flags;
  const token = process.env.COTRAIL_TOKEN?.trim();
  const owner: NamedToken[] = token ? [{ name: 'COTRAIL_TOKEN', token, roles: ['admin'] }] : [];
  const tokens = new Tokens([...owner, ...(flags.tokens ? parseTokens(await readFile(flags.tokens, 'utf8')) : [])]);
  if (!tokens.required && !isLoopback(host)) {
    throw new WrongCall(
      `listening on "${host}" would let anyone who reaches it see who was where. ` +
        'Set a token first, as in: export COTRAIL_TOKEN=$(openssl rand -hex 32)',
    );
  }
  return { host, port, tokens, tls: await tlsOf(flags) };
}

async function tlsOf({ tlsCert, tlsKey }: ListenFlags): Promise<ServerOptions['tls']> {
  if (!tlsCert && !tlsKey) return undefined;
  if (!tlsCert || !tlsKey) throw new WrongCall('HTTPS needs both --tls-cert and --tls-key.');
  const tls = { cert: await readFile(tlsCert), key: await readFile(tlsKey) };
  try {
    createSecureContext(tls);
  } catch (error) {
    throw new WrongCall(`--tls-cert and --tls-key must be a matching pair in PEM (${(error as Error).message}).`);
  }
  return tls;
}

/** JSON lines on standard error. A crash is logged too, without its message. */
export function openLog(level: string): Logger {
  const log = pino(
    {
      level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    process.stderr,
  );
  process.on('uncaughtException', (error) => {
    log.fatal({ fault: traceOf(error) }, 'stopping on a fault; all that was acknowledged is on disk');
    process.exit(ExitCode.failed);
  });
  return log;
}

/** Aborts on SIGTERM, SIGINT or SIGHUP. Repeats are ignored, as `npm run` passes on the Ctrl-C that we also get. */
export function stopSignal(): AbortSignal {
  const stop = new AbortController();
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => stop.abort());
  return stop.signal;
}
