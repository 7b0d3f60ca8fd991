import type { Service, TopDocument } from '../service/api.js';
import { avroEncoder } from './avro-schemas.js';
import type { Feed } from './outlet.js';
import type { Entry } from './owed.js';

function asAvro({ window, ...document }: TopDocument): object {
  return { ...document, window: window && { from: Date.parse(window.from), until: Date.parse(window.until) } };
}

/** Each watch's top document, under the watched object's id. */
export const topFeed = (service: Service, topic: string, format: 'json' | 'avro'): Feed => ({
  origin: 'top',
  topic,
  async subscribe({ snapshot, change }, client) {
    const encode = format === 'avro' ? await avroEncoder('top', topic, client.config) : null;
    const entryOf = (key: string): Entry => {
      const document = service.top(key);
      if (!document) return { key, value: null };
      const value = encode ? encode(asAvro(document)) : Buffer.from(service.topJson(key) as string);
      return { key, value, version: document.version };
    };
    snapshot(service.watches().map(({ no }) => entryOf(no)));
    return service.onTop((watched) => change(watched.map(entryOf)));
  },
});
