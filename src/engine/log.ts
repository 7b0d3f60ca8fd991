/** The write-ahead log. An entry holds all that one commit needs to be done again, in no terms but the tables'. */
import type { Batch } from '../rows/batch.js';
import { PackedColumn, packColumn, packedLimit } from '../runtime/maps/packing.js';
import { deletion, type Store } from '../store/store.js';
import type { Change } from './api.js';

/** Modifications are logged as the rows that they came to, so `sql` here is always definitions. */
export interface Entry {
  position: number;
  /** Wall time decides which rows wait, so a replay needs the same. */
  now: number;
  /** The limit that it was first tried under. */
  passWords: number;
  changes: Change[];
}

type Header = Pick<Batch, 'table' | 'count'> & { columns: number; hasOps: boolean; texts: number; bytes: number };

export const LOG_KEYS = { from: Buffer.of(0), until: Buffer.of(0xff) };

const MAX_SCRATCH_BYTES = 32 << 20;
/** An entry packs to a fraction of its limit, so it is written here and copied out. */
let scratch = Buffer.alloc(0);

function keyOf(position: number): Buffer {
  const key = Buffer.alloc(8);
  key.writeBigUInt64BE(BigInt(position));
  return key;
}

/** Resolves, with the entry's size, once it is durable. */
export async function appendEntry(store: Store, entry: Entry): Promise<number> {
  const value = encodeChanges(entry);
  await store.write('log', [{ kind: 'put', key: keyOf(entry.position), value }]);
  await store.sync();
  return value.length;
}

export async function revokeEntry(store: Store, position: number): Promise<void> {
  await store.write('log', [deletion({ ...LOG_KEYS, from: keyOf(position) })]);
  await store.sync();
}

export async function* entriesAfter(store: Store, position: number): AsyncGenerator<Entry> {
  for await (const { key, value } of store.range('log', keyOf(position + 1), LOG_KEYS.until)) {
    if (!key.equals(keyOf(++position))) throw new Error('The data folder is damaged: the log has a gap.');
    yield decodeChanges<Entry>(value);
  }
}

/** The length of a JSON head, the head, and then for each batch its packed columns, ops and texts. */
export function encodeChanges<Whole extends Pick<Entry, 'changes'>>({ changes, ...rest }: Whole): Buffer {
  const batches = changes.flatMap((change) => (change.kind === 'rows' ? [change.batch] : []));
  const headerOf = ({ table, count, columns, ops, texts }: Batch): Header => ({
    ...{ table, count, columns: columns.length, hasOps: ops !== null },
    ...{ texts: texts.ends.length, bytes: texts.bytes.length },
  });
  const described = changes.map((change) =>
    change.kind === 'rows' ? { ...change, batch: headerOf(change.batch) } : change,
  );
  const head = Buffer.from(JSON.stringify({ ...rest, changes: described }));
  const limitOf = ({ count, columns, texts }: Batch): number =>
    columns.length * packedLimit(count) + count + packedLimit(texts.ends.length) + texts.bytes.length;

  const limit = batches.reduce((bytes, batch) => bytes + limitOf(batch), 4 + head.length);
  const buffer = limit <= scratch.length ? scratch : Buffer.alloc(limit);
  if (limit <= MAX_SCRATCH_BYTES) scratch = buffer;
  const view = new DataView(buffer.buffer, buffer.byteOffset, buffer.length);
  let at = buffer.writeUInt32LE(head.length);
  const put = (bytes: Uint8Array): void => {
    buffer.set(bytes, at);
    at += bytes.length;
  };
  put(head);
  for (const { count, columns, ops, texts } of batches) {
    for (const column of columns) at = packColumn(view, at, column, 0, 1, count);
    at = packColumn(view, at, new Float64Array(texts.ends), 0, 1, texts.ends.length);
    if (ops) put(ops.subarray(0, count));
    put(texts.bytes);
  }
  return Buffer.from(buffer.subarray(0, at));
}

export function decodeChanges<Whole extends Pick<Entry, 'changes'>>(buffer: Buffer): Whole {
  const view = new DataView(buffer.buffer, buffer.byteOffset, buffer.length);
  let at = 4;
  const take = (length: number): Buffer => {
    at += length;
    return buffer.subarray(at - length, at);
  };
  const takeColumn = (count: number): Float64Array => {
    const packed = new PackedColumn().open(view, at);
    const words = new Float64Array(count);
    packed.unpack(0, count, words, 0, 1);
    at = packed.endOf(count);
    return words;
  };
  const takeBatch = ({ table, count, ...header }: Header): Batch => {
    const columns = Array.from({ length: header.columns }, () => takeColumn(count));
    const ends = new Uint32Array(takeColumn(header.texts));
    const ops = header.hasOps ? take(count) : null;
    return { table, count, columns, ops, texts: { ends, bytes: take(header.bytes) } };
  };
  type Described = Exclude<Change, { kind: 'rows' }> | { kind: 'rows'; batch: Header };
  const { changes, ...rest }: { changes: Described[] } = JSON.parse(take(buffer.readUInt32LE(0)).toString());
  return {
    ...rest,
    changes: changes.map((change) => (change.kind === 'rows' ? { ...change, batch: takeBatch(change.batch) } : change)),
  } as Whole;
}
