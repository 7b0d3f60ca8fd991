import { readFileSync } from 'node:fs';
import type { KafkaConfig } from './config.js';
import { Registry } from './registry.js';

type SchemaName = 'location' | 'location-batch' | 'top';

export const avroSchema = (name: SchemaName): object =>
  JSON.parse(readFileSync(new URL(`../../schemas/${name}.avsc`, import.meta.url), 'utf8'));

/** Writes plain Avro, or with a registry, Avro behind the frame of the schema registered for `topic`. */
export async function avroEncoder(
  name: SchemaName,
  topic: string,
  config: KafkaConfig,
): Promise<(value: object) => Buffer> {
  const { Type } = (await import('avsc')).default;
  const schema = avroSchema(name);
  const type = Type.forSchema(schema as Parameters<typeof Type.forSchema>[0]);
  if (!config.registry) return (value) => type.toBuffer(value);
  const frame = await new Registry(config.registry).frame(topic, schema);
  return (value) => Buffer.concat([frame, type.toBuffer(value)]);
}
