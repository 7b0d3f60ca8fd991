import { readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import type { FastifyReply } from 'fastify';
import { Refusal } from '../../rows/refusal.js';
import { type Route, route } from '../route.js';
import { media } from '../schemas.js';

const BUILT_CONSOLE = new URL('../../../dist/console/', import.meta.url);

const TYPES: Record<string, string> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
};

const HEADERS = {
  // Trusted Types with no policy: the browser itself refuses to turn any text into markup.
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; " +
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-cache',
};

async function sendFile(reply: FastifyReply, name: string): Promise<Buffer> {
  const type = /^[a-z-]+\.[a-z]+$/.test(name) && TYPES[extname(name)];
  const content = type && (await readFile(new URL(name, BUILT_CONSOLE)).catch(() => null));
  if (!content) throw new Refusal('not-found', 'the console has no such file');
  reply.headers(HEADERS).type(type);
  return content;
}

export const consoleRoutes = (): Route[] => [
  route({
    method: 'GET',
    url: '/',
    access: 'public',
    summary: 'Open the console',
    answers: { 200: media('text/html', 'The page, which holds no data.') },
    handle: (_request, reply) => sendFile(reply, 'index.html'),
  }),
  route<{ Params: { file: string } }>({
    method: 'GET',
    url: '/console/:file',
    access: 'public',
    summary: "Load one of the console's files",
    answers: { 200: media('*/*', 'A script, a style sheet or the icon.') },
    handle: ({ params }, reply) => sendFile(reply, params.file),
  }),
];
