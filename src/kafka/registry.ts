/** The parts of Confluent's Schema Registry API, and of its wire format, that are needed to read and write Avro. */
import { once } from 'node:events';
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { text } from 'node:stream/consumers';
import { Refusal } from '../rows/refusal.js';
import type { RegistryConfig } from './config.js';

/** A zero, then the schema's id as a big-endian int. */
export const FRAME_BYTES = 5;

export type RegisteredSchema = { type: 'AVRO'; schema: unknown } | { type: 'JSON' | 'PROTOBUF' };

interface SchemaEntry {
  schema: string;
  schemaType?: RegisteredSchema['type'];
  references?: { name: string; subject: string; version: number }[];
}

const SCHEMA_NOT_FOUND = 40403;
const TIMEOUT_MS = 10_000;

/** Only an unknown id is the message's fault. Any other failure is an outage, refused as 'unavailable'. */
export class Registry {
  constructor(private readonly config: RegistryConfig) {}

  async schema(id: number): Promise<RegisteredSchema> {
    const entry = await this.call<SchemaEntry>(`schemas/ids/${id}`);
    if (!entry) throw new Refusal('invalid', `the registry has no schema ${id}`);
    const type = entry.schemaType ?? 'AVRO';
    if (type !== 'AVRO') return { type };
    const named = new Map<string, unknown>();
    await this.fetchReferences(entry, named);
    return { type, schema: withDefinitions(JSON.parse(entry.schema), named) };
  }

  /** The frame for messages of this Avro schema. It is registered unless it is there, so reading rights may do. */
  async frame(topic: string, schema: unknown): Promise<Buffer> {
    const subject = `subjects/${topic}-value`;
    const body = { schema: JSON.stringify(schema) };
    const known = await this.call<{ id: number }>(subject, body).catch(() => null);
    const { id } = known ?? ((await this.call(`${subject}/versions`, body)) as { id: number });
    const frame = Buffer.alloc(FRAME_BYTES);
    frame.writeInt32BE(id, 1);
    return frame;
  }

  private async fetchReferences(entry: SchemaEntry, named: Map<string, unknown>): Promise<void> {
    for (const { name, subject, version } of entry.references ?? []) {
      if (named.has(name)) continue;
      const referenced = (await this.call(
        `subjects/${encodeURIComponent(subject)}/versions/${version}`,
      )) as SchemaEntry;
      named.set(name, JSON.parse(referenced.schema));
      await this.fetchReferences(referenced, named);
    }
  }

  /** Null if the registry says that it has no such schema. */
  private async call<T>(path: string, body?: object): Promise<T | null> {
    const { url, login, tls } = this.config;
    try {
      const request = (url.protocol === 'https:' ? httpsRequest : httpRequest)(new URL(path, url), {
        ...tls,
        ...(login && { auth: login }),
        method: body ? 'POST' : 'GET',
        headers: { 'content-type': 'application/vnd.schemaregistry.v1+json' },
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      const [response] = (await once(request.end(JSON.stringify(body)), 'response')) as [IncomingMessage];
      const answer = await text(response);
      if (response.statusCode === 200) return JSON.parse(answer);
      if (response.statusCode === 404 && JSON.parse(answer).error_code === SCHEMA_NOT_FOUND) return null;
      throw new Error(`it answered ${response.statusCode} ${response.statusMessage}`);
    } catch (error) {
      throw new Refusal('unavailable', `schema registry ${url.host}: ${(error as Error).message}`);
    }
  }
}

/** Puts each referenced type's definition where its name is first used, as Avro wants it. */
function withDefinitions(schema: unknown, named: Map<string, unknown>, namespace = ''): unknown {
  if (Array.isArray(schema)) return schema.map((each) => withDefinitions(each, named, namespace));
  if (typeof schema === 'string') {
    const name = named.has(schema) ? schema : `${namespace}.${schema}`;
    const definition = named.get(name);
    return named.delete(name) ? withDefinitions(definition, named) : schema;
  }
  const copy = { ...(schema as Record<string, unknown>) };
  const inner = typeof copy.namespace === 'string' ? copy.namespace : namespace;
  for (const key of ['type', 'fields', 'items', 'values']) {
    if (copy[key]) copy[key] = withDefinitions(copy[key], named, inner);
  }
  return copy;
}
