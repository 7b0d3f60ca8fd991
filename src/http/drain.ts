import type { Socket } from 'node:net';
import type { FastifyInstance } from 'fastify';
import { LIMITS } from './limits.js';

const SWEEP_MS = 20;

/** Returns the way to close `app` as soon as its open requests are answered. Call it before listening. */
export function drainerOf(app: FastifyInstance, tls: boolean): () => Promise<void> {
  const sockets = new Set<Socket>();
  app.server.on(tls ? 'secureConnection' : 'connection', (socket: Socket) => {
    sockets.add(socket);
    socket.once('close', () => sockets.delete(socket));
  });

  // Node would wait for connections that are kept alive after their answer, and for those that browsers open in advance.
  function sweep(): void {
    app.server.closeIdleConnections();
    for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy();
  }

  return async () => {
    const sweeper = setInterval(sweep, SWEEP_MS);
    const deadline = setTimeout(() => app.server.closeAllConnections(), LIMITS.drainMs);
    await app.close();
    clearInterval(sweeper);
    clearTimeout(deadline);
  };
}
