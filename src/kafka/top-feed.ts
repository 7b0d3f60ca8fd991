import type { Service, TopDocument } from '../service/api.js';
import { avroEncoder } from './avro-schemas.js';
import type { Feed } from './outlet.js';
import type { Entry } from './owed.js';

function asAvro({ window, ...document }: TopDocument): object {
  return { ...document, window: window && { from: Date.parse(window.from), until: Date.parse(window.until) } };
}

/** One commit can change every list, so each is encoded only when its turn comes to be sent. */
class ListEntry implements Entry {
  readonly key: string;
  readonly version: number;
  private bytes: Buffer | null = null;

  constructor(
    private readonly document: TopDocument,
    private readonly encode: (document: TopDocument) => Buffer,
  ) {
    this.key = document.watched;
    this.version = document.version;
  }

  get value(): Buffer {
    this.bytes ??= this.encode(this.document);
    return this.bytes;
  }
}

/** Each watch's top document, under the watched object's id. */
export const topFeed = (service: Service, topic: string, format: 'json' | 'avro'): Feed => ({
  origin: 'top',
  topic,
  async subscribe({ snapshot, change }, client) {
    const toAvro = format === 'avro' ? await avroEncoder('top', topic, client.config) : null;
    const encode = (document: TopDocument): Buffer =>
      toAvro ? toAvro(asAvro(document)) : Buffer.from(JSON.stringify(document));
    const entryOf = (key: string): Entry => {
      const document = service.top(key);
      return document ? new ListEntry(document, encode) : { key, value: null };
    };
    snapshot(service.watches().map(({ no }) => entryOf(no)));
    return service.onTop((watched) => change(watched.map(entryOf)));
  },
});
