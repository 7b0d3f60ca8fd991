/**
 * The backup file: a line that names the format, then one frame for each of the store's entries, then an empty
 * frame. A frame is a CRC-32 of the rest of it, the lengths of its key and its value, and the two.
 */
import { rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { crc32 } from '@node-rs/crc32';
import { spaceOf } from '../engine/checkpoint.js';
import { Engine } from '../engine/engine.js';
import { Refusal } from '../rows/refusal.js';
import { contentsOf, DATABASE, FORMAT, makePrivate, STAMP, syncFolder } from '../store/folder.js';
import { RocksStore } from '../store/rocks-store.js';
import { type Put, SPACES, type Store } from '../store/store.js';

const HEADING = Buffer.from(`cotrail backup, format ${FORMAT}\n`);
const FRAME_HEAD = 12;
const PIECE_BYTES = 2 ** 20;
const MAX_ENTRY_BYTES = 2 ** 30;
const NOTHING = Buffer.alloc(0);

/** Each checksum continues from the one before, so a missing frame is found too. */
function frameOf(key: Buffer, value: Buffer, previous: number): Buffer {
  const frame = Buffer.concat([Buffer.alloc(FRAME_HEAD), key, value]);
  frame.writeUInt32LE(key.length, 4);
  frame.writeUInt32LE(value.length, 8);
  frame.writeUInt32LE(crc32(frame.subarray(4), previous), 0);
  return frame;
}

export async function* backupBytes(entries: AsyncIterable<{ key: Buffer; value: Buffer }>): AsyncGenerator<Uint8Array> {
  const frames: Buffer[] = [HEADING];
  let [bytes, checksum] = [0, 0];
  for await (const { key, value } of entries) {
    const frame = frameOf(key, value, checksum);
    checksum = frame.readUInt32LE(0);
    frames.push(frame);
    bytes += frame.length;
    if (bytes < PIECE_BYTES) continue;
    yield Buffer.concat(frames.splice(0));
    bytes = 0;
  }
  yield Buffer.concat([...frames, frameOf(NOTHING, NOTHING, checksum)]);
}

/** Makes a data folder, which must be new or empty, from a backup. It becomes one only once it is whole. */
export async function restoreBackup(bytes: AsyncIterable<Uint8Array>, data: string): Promise<void> {
  if ((await contentsOf(data)).length > 0) {
    throw new Refusal('conflict', `${data} is not empty: restore into a new or empty folder`);
  }
  await makePrivate(data);
  const draft = join(data, 'restoring');
  try {
    await restoreInto(await RocksStore.open(draft), bytes, Date.now);
    for (const name of [DATABASE, STAMP]) await rename(join(draft, name), join(data, name));
    await syncFolder(data);
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

/** Fills an empty store, and closes it. */
export async function restoreInto(store: Store, bytes: AsyncIterable<Uint8Array>, now: () => number): Promise<void> {
  let engine: { close(): Promise<void> } | undefined;
  try {
    for await (const writes of entriesOf(bytes)) {
      for (const space of SPACES)
        await store.write(
          space,
          writes.filter(({ key }) => spaceOf(key) === space),
        );
    }
    // The original went on after its backup. It made under 1,000 commits a millisecond, so this is past them all.
    engine = await Engine.open({ store, memoryBytes: 256 * 2 ** 20, now, minPosition: now() * 1000 });
  } finally {
    await (engine ?? store).close();
  }
}

async function* entriesOf(source: AsyncIterable<Uint8Array>): AsyncIterable<Put[]> {
  const unread: Uint8Array[] = [];
  let [length, needed, checksum] = [0, HEADING.length, 0];
  let stage: 'heading' | 'frames' | 'ended' = 'heading';
  for await (const piece of source) {
    unread.push(piece);
    length += piece.length;
    if (length < needed) continue;
    let bytes = Buffer.concat(unread.splice(0));
    if (stage === 'heading') {
      if (!bytes.subarray(0, needed).equals(HEADING)) break;
      [bytes, stage] = [bytes.subarray(needed), 'frames'];
    }
    const writes: Put[] = [];
    for (needed = FRAME_HEAD; stage === 'frames' && bytes.length >= needed; needed = FRAME_HEAD) {
      const keyEnd = FRAME_HEAD + bytes.readUInt32LE(4);
      needed = keyEnd + bytes.readUInt32LE(8);
      if (needed > MAX_ENTRY_BYTES) throw damaged();
      if (bytes.length < needed) break;
      checksum = crc32(bytes.subarray(4, needed), checksum);
      if (checksum !== bytes.readUInt32LE(0)) throw damaged();
      if (needed === FRAME_HEAD) stage = 'ended';
      else writes.push({ kind: 'put', key: bytes.subarray(FRAME_HEAD, keyEnd), value: bytes.subarray(keyEnd, needed) });
      bytes = bytes.subarray(needed);
    }
    yield writes;
    if (stage === 'ended') return;
    unread.push(bytes);
    length = bytes.length;
  }
  throw stage === 'heading' ? new Refusal('invalid', `this is not a cotrail backup of format ${FORMAT}`) : damaged();
}

const damaged = (): Refusal => new Refusal('invalid', 'the backup is damaged or cut short, so nothing was restored');
