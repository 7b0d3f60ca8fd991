/** Fetches Apache Kafka and a schema registry through Maven, once, into an ignored folder. */
import { execFileSync, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const POM = fileURLToPath(new URL('pom.xml', import.meta.url));
const HOME = fileURLToPath(new URL('../../.cache/kafka', import.meta.url));
const JARS = join(HOME, createHash('sha256').update(readFileSync(POM)).digest('hex').slice(0, 12));
const REGISTRY_VERSION = '3.3.3';

/** Without the optimizing compiler and the parallel collector, a JVM starts in half the time. */
export const QUICK_JVM = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-Xmx512m'];
/** Kafka and its codecs use both, and Java would warn of each. */
const NATIVE_ACCESS = ['--enable-native-access=ALL-UNNAMED', '--sun-misc-unsafe-memory-access=allow'];
export const JAVA_FLAGS = [...QUICK_JVM, ...NATIVE_ACCESS, '-cp', join(JARS, '*')];
/** Holds the usual scripts of a Kafka distribution, under their usual names. */
export const TOOLS = join(HOME, 'bin');

const TOOL_CLASSES = {
  'kafka-console-producer.sh': 'org.apache.kafka.tools.ConsoleProducer',
  'kafka-console-consumer.sh': 'org.apache.kafka.tools.consumer.ConsoleConsumer',
  'kafka-consumer-groups.sh': 'org.apache.kafka.tools.consumer.group.ConsumerGroupCommand',
  'kafka-topics.sh': 'org.apache.kafka.tools.TopicCommand',
  'kafka-acls.sh': 'org.apache.kafka.tools.AclCommand',
};

const isInstalled = (program: string): boolean => !spawnSync(program, ['-version']).error;
export const canRunKafka = (): boolean => isInstalled('java') && (existsSync(JARS) || isInstalled('mvn'));

export function installKafka(): void {
  if (existsSync(JARS)) return;
  mkdirSync(TOOLS, { recursive: true });
  for (const [name, main] of Object.entries(TOOL_CLASSES)) {
    const flags = JAVA_FLAGS.map((flag) => `'${flag}'`).join(' ');
    writeFileSync(join(TOOLS, name), `#!/bin/sh\nexec java ${flags} ${main} "$@"\n`, { mode: 0o755 });
  }
  fetchInto(JARS, 'Apache Kafka', ['dependency:copy-dependencies']);
}

/** The jar of Apicurio Registry, a schema registry that speaks Confluent's API. */
export function installRegistry(): string {
  const folder = join(HOME, `apicurio-${REGISTRY_VERSION}`);
  if (!existsSync(folder)) {
    const artifact = `io.apicurio:apicurio-registry-app:${REGISTRY_VERSION}:tar.gz:all`;
    fetchInto(folder, 'Apicurio Registry', ['dependency:unpack', `-Dartifact=${artifact}`]);
  }
  return join(folder, 'quarkus-run.jar');
}

/** Test files run side by side, so each fetches into a folder of its own, and the first to finish wins. */
function fetchInto(folder: string, name: string, goal: string[]): void {
  console.error(`Fetching ${name} through Maven (once)…`);
  mkdirSync(HOME, { recursive: true });
  const scratch = mkdtempSync(join(HOME, 'fetch-'));
  try {
    copyFileSync(POM, join(scratch, 'pom.xml'));
    execFileSync('mvn', ['-B', '-q', ...goal], { cwd: scratch, stdio: ['ignore', 2, 2] });
    if (!existsSync(folder)) renameSync(join(scratch, 'target', 'dependency'), folder);
  } finally {
    rmSync(scratch, { recursive: true });
  }
}
