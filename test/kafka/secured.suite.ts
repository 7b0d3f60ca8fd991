/** A broker of its own, with logins, certificates and ACLs, which is also stopped and started. */
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { freePort, LocalBroker } from '../broker/local-broker.js';
import { expectedTop } from '../support/oracle.js';
import { serve } from '../support/product.js';
import { Bridged, sightings } from './bridged.js';
import { Cluster, eventually, hasJava, javaTool, needs, run, unique } from './support.js';

export function securedSuite() {
  const cluster = new Cluster();
  const ports = { SSL: 0, SASL_SSL: 0 };
  let folder: string;
  let broker: LocalBroker;

  async function certificate(name: string) {
    const [key, cert] = [join(folder, `${name}.key`), join(folder, `${name}.pem`)];
    const subject = ['-subj', `/CN=${name}`, '-addext', 'subjectAltName=IP:127.0.0.1'];
    await run('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', ...subject, '-keyout', key, '-out', cert]);
    writeFileSync(join(folder, `${name}.both`), readFileSync(key, 'utf8') + readFileSync(cert, 'utf8'));
  }

  beforeAll(async () => {
    if (!hasJava) return;
    folder = mkdtempSync(join(tmpdir(), 'cotrail-test-'));
    await Promise.all(['broker', 'client'].map(certificate));
    [ports.SSL, ports.SASL_SSL] = [await freePort(), await freePort()];
    const login = (mechanism: string) => `listener.name.sasl_ssl.${mechanism}.sasl.jaas.config`;
    const scram = 'org.apache.kafka.common.security.scram.ScramLoginModule required;';
    broker = await LocalBroker.create({
      listeners: ports,
      formatArguments: [256, 512].flatMap((bits) => ['--add-scram', `SCRAM-SHA-${bits}=[name=admin,password=secret]`]),
      settings: {
        'ssl.keystore.type': 'PEM',
        'ssl.keystore.location': join(folder, 'broker.both'),
        'ssl.truststore.type': 'PEM',
        'ssl.truststore.location': join(folder, 'client.pem'),
        'ssl.client.auth': 'required',
        'sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-256,SCRAM-SHA-512',
        [login('plain')]:
          'org.apache.kafka.common.security.plain.PlainLoginModule required user_admin="secret" user_cotrail="secret";',
        [login('scram-sha-256')]: scram,
        [login('scram-sha-512')]: scram,
        'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
        'super.users': 'User:ANONYMOUS;User:admin;User:CN=client',
      },
    });
    await cluster.open(broker.address);
  }, 600_000);

  afterAll(async () => {
    await cluster.close();
    broker?.destroy();
    if (folder) rmSync(folder, { recursive: true });
  });
  beforeEach((context) => needs(context, hasJava, 'Java and Maven'));

  function secured(protocol: keyof typeof ports, settings: string[], more = {}) {
    const kafkaConfig = join(folder, unique('config'));
    writeFileSync(kafkaConfig, [`security.protocol=${protocol}`, ...settings].join('\n'));
    return new Bridged(cluster, { brokers: `127.0.0.1:${ports[protocol]}`, kafkaConfig, ...more });
  }
  const TRUST = 'ssl.ca.location=broker.pem';
  const sasl = (mechanism: string, username = 'admin', password = 'secret') => [
    `sasl.mechanism=${mechanism}`,
    `sasl.username=${username}`,
    `sasl.password=${password}`,
  ];

  async function expectWorks(app: Bridged) {
    await app.connect();
    await app.service.watch('o0');
    await cluster.send(app.topic, [sightings(4), 'poison']);
    await app.expectPublished('o0', sightings(4));
    await eventually(async () => expect(await app.deadLetters()).toHaveLength(1));
  }

  test.each(['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512'])('SASL %s over TLS', (mechanism) =>
    expectWorks(secured('SASL_SSL', [TRUST, ...sasl(mechanism)])),
  );

  test('mutual TLS', () =>
    expectWorks(secured('SSL', [TRUST, 'ssl.certificate.location=client.pem', 'ssl.key.location=client.key'])));

  test.each([
    ['a wrong password', 'SASL_SSL', [TRUST, ...sasl('PLAIN', 'admin', 'wrong')], /authentication failed/i],
    [
      'a wrong SCRAM password',
      'SASL_SSL',
      [TRUST, ...sasl('SCRAM-SHA-512', 'admin', 'wrong')],
      /authentication failed/i,
    ],
    ['a broker that is not trusted', 'SASL_SSL', sasl('PLAIN'), /self-signed/],
    ['no certificate', 'SSL', [TRUST], /certificate/],
  ] as const)('%s fails the start', async (_, protocol, settings, message) => {
    await expect(secured(protocol, [...settings]).connect()).rejects.toThrow(message);
  });

  test('the start names the topics that it may not create, and the documented ACLs are enough', async () => {
    const app = secured('SASL_SSL', [TRUST, ...sasl('PLAIN', 'cotrail')], { prefix: 'cotrail', topic: 'locations' });
    await expect(app.connect()).rejects.toThrow(/locations .*cotrail\.dead-letters .*cotrail\.top /);
    await cluster.topic(1, {}, 'locations');
    const grants = [
      '--operation Read --topic locations --group cotrail',
      '--operation Create --operation Write --operation Read --topic cotrail. --resource-pattern-type prefixed',
    ];
    const allow = `--bootstrap-server ${cluster.brokers} --add --allow-principal User:cotrail`;
    await Promise.all(grants.map((grant) => javaTool('kafka-acls.sh', `${allow} ${grant}`.split(' '))));
    await eventually(() => app.connect());
    await app.disconnect();
    await expectWorks(app);
    await eventually(async () => {
      expect(await cluster.admin.fetchOffsets({ groupId: 'cotrail' })).toMatchObject([
        { partitions: [{ offset: '2' }] },
      ]);
    });
  });

  test('through a broker restart it is not ready, serves reads, and then publishes what it owes', async () => {
    const prefix = unique('cotrail');
    const [topic, topTopic] = [`${prefix}.in`, `${prefix}.top`];
    const args = ['--brokers', cluster.brokers, '--prefix', prefix, '--topic', topic];
    const product = await serve({ args });
    await Promise.all(['o0', 'o1'].map((no) => product.watch(no)));
    await cluster.send(topic, sightings(2));
    await eventually(async () =>
      expect((await cluster.compacted(topTopic)).o1?.top).toEqual(expectedTop(sightings(2), 'o1')),
    );

    await broker.stop();
    await eventually(async () => expect((await product.request('GET', '/readyz')).status).toBe(503));
    await product.send('locations', sightings(2, 2));
    await product.call('DELETE', '/v1/watches/o1');
    expect((await product.top('o0')).top).toEqual(expectedTop(sightings(4), 'o0'));
    const late = await serve({
      args: ['--brokers', cluster.brokers, '--prefix', unique('late'), '--topic', topic],
      ready: false,
    });
    expect((await late.request('GET', '/readyz')).status).toBe(503);

    await broker.start();
    await eventually(() => Promise.all([product, late].map((each) => each.call('GET', '/readyz'))));
    await cluster.send(topic, sightings(2, 4));
    const top = expectedTop(sightings(6), 'o0');
    await eventually(async () =>
      expect(await cluster.compacted(topTopic)).toEqual({ o0: expect.objectContaining({ top }) }),
    );
    expect(await cluster.read(`${prefix}.dead-letters`)).toEqual([]);
  }, 120_000);
}
