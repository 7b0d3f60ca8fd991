/** Everything that needs a broker. The suites share one, since it takes seconds to start. */
import { afterAll, beforeAll, describe, test } from 'vitest';
import { clientSuite } from './client.suite.js';
import { commandsSuite } from './commands.suite.js';
import { outletsSuite } from './outlets.suite.js';
import { registrySuite } from './registry.suite.js';
import { securedSuite } from './secured.suite.js';
import { soakSuite } from './soak.suite.js';
import { sourcesSuite } from './sources.suite.js';
import { Cluster, hasJava, needs } from './support.js';

const NEEDED = 'Java 25 with Maven, or a broker in KAFKA_BROKERS';

if (hasJava || process.env.KAFKA_BROKERS) {
  const cluster = new Cluster();
  beforeAll(async () => void (await cluster.open()), 600_000);
  afterAll(() => cluster.close());
  describe('the client', () => clientSuite(cluster));
  describe('tables fed from topics', () => sourcesSuite(cluster));
  describe('published topics', () => outletsSuite(cluster));
  describe('commands', () => commandsSuite(cluster));
  describe('a schema registry', () => registrySuite(cluster));
  describe('a secured broker', securedSuite);
  describe('the soak', () => soakSuite(cluster));
} else {
  process.stderr.write(`Skipping the Kafka tests: they need ${NEEDED}.\n`);
  test('Kafka', (context) => needs(context, false, NEEDED));
}
