/** Lets a request in, or refuses it before its body is read. */
import type { IncomingHttpHeaders } from 'node:http';
import type { FastifyRequest, onRequestHookHandler } from 'fastify';
import { HttpRefusal } from './problem.js';
import type { Holder, Role, Tokens } from './tokens.js';

declare module 'fastify' {
  interface FastifyRequest {
    holder: Holder;
  }
}

/** `public` needs no token, and `any-token` no role. Of a list, one role is enough; `admin` always is. */
export type Access = 'public' | 'any-token' | readonly Role[];

/** Whoever reaches a server that has no tokens. */
const LOCAL_USER: Holder = { name: 'local', roles: ['admin'] };

const LOOPBACK_HOST = /^(127(\.\d{1,3}){3}|localhost|\[::1\])(:\d+)?$/i;

export const isLoopback = (address: string): boolean => address === '::1' || LOOPBACK_HOST.test(address);

export function guard(access: Access, tokens: Tokens): onRequestHookHandler[] {
  if (access === 'public') return [];
  return [
    (request, reply, done) => {
      reply.header('cache-control', 'no-store');
      request.holder = tokens.required ? bearer(request.headers, tokens) : localUser(request.headers);
      if (access !== 'any-token') requireRole(request, access);
      done();
    },
  ];
}

export function requireRole({ holder }: FastifyRequest, roles: readonly Role[]): void {
  if (holder.roles.some((role) => role === 'admin' || roles.includes(role))) return;
  throw new HttpRefusal(403, `this needs the role ${roles.join(' or ')}, which the token "${holder.name}" lacks`);
}

function bearer({ authorization }: IncomingHttpHeaders, tokens: Tokens): Holder {
  const token = /^bearer +(\S+)$/i.exec(authorization ?? '')?.[1];
  if (!token) throw new HttpRefusal(401, 'this server needs the header "Authorization: Bearer TOKEN".');
  const holder = tokens.holderOf(token);
  if (!holder) throw new HttpRefusal(401, 'this server does not know that token.');
  return holder;
}

/** With no token to prove anything, a web page must not be able to use its visitor's browser as a way in. */
function localUser({ host = '', origin, 'sec-fetch-site': site }: IncomingHttpHeaders): Holder {
  // A page whose own name was pointed at this machine still sends that name.
  if (!LOOPBACK_HOST.test(host)) {
    throw new HttpRefusal(
      403,
      'with no token, the server answers only as localhost, 127.0.0.1 or [::1]. Set COTRAIL_TOKEN.',
    );
  }
  // Images and scripts are fetched with no Origin, but Sec-Fetch-Site tells who wanted them.
  const foreignOrigin = origin !== undefined && origin !== `http://${host}` && origin !== `https://${host}`;
  if (foreignOrigin || (site !== undefined && site !== 'same-origin' && site !== 'none')) {
    throw new HttpRefusal(403, 'with no token, the server refuses requests from web pages of another origin');
  }
  return LOCAL_USER;
}
