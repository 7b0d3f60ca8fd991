/** The least that fastify can do: one route, which answers with the text that it was started with. */
import Fastify from 'fastify';

const server = Fastify().get('/v1/watches/:no/top', (_, reply) => reply.type('application/json').send(process.argv[2]));
console.error(`listening on ${await server.listen({ host: '127.0.0.1', port: 0 })}`);
