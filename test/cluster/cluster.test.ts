import { afterAll, beforeAll, describe, test } from 'vitest';
import { hasJava, Cluster as Kafka, needs } from '../kafka/support.js';
import { failuresSuite } from './failures.suite.js';
import { restSuite } from './rest.suite.js';

if (hasJava || process.env.KAFKA_BROKERS) {
  const kafka = new Kafka();
  beforeAll(async () => void (await kafka.open()), 600_000);
  afterAll(() => kafka.close());
  describe('a cluster answers as a server alone does', () => restSuite(kafka));
  describe('a cluster through failures', () => failuresSuite(kafka));
} else {
  test('a cluster', (context) => needs(context, false, 'Java 17 with Maven, or a broker in KAFKA_BROKERS'));
}
