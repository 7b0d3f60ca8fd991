/** `npm run broker -- --port N`: a local Apache Kafka in the foreground. Its data goes when it stops. */
import { parseArgs } from 'node:util';
import { canRunKafka, TOOLS } from './install.js';
import { LocalBroker } from './local-broker.js';

function fail(message: string, exitCode: number): never {
  console.error(message);
  process.exit(exitCode);
}

const port = Number(parseArgs({ options: { port: { type: 'string', default: '9092' } } }).values.port);
if (!Number.isInteger(port) || port < 1 || port > 65535) fail('--port takes a number from 1 to 65535.', 2);
if (!canRunKafka()) fail('The local broker needs Java 25 and Maven 3.10.', 1);

for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(0));
const broker = await LocalBroker.create({ port, onLog: console.error }).catch((error) => fail(error.message, 1));
console.log(`Kafka is listening on ${broker.address}. Its console tools are in ${TOOLS}`);
await broker.exited;
fail('Kafka stopped.', 1);
