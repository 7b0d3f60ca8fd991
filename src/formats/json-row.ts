/** One JSON object into a draft row. */
import { isUtf8 } from 'node:buffer';
import { ABSENT } from '../rows/batch.js';
import type { BatchBuilder } from './batch-builder.js';
import { type Draft, NOT_UTF8 } from './draft.js';
import { CLOSE_OBJECT, COLON, type JsonScanner, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from './json-scanner.js';
import { IGNORED } from './slots.js';

/** The names met at one level of nesting. Rows repeat them, mostly in order, so they are compared and not decoded. */
interface Level {
  prefix: string;
  members: Member[];
}

interface Member {
  /** With its quotes. */
  bytes: Uint8Array;
  slot: number;
  inner: Level | null;
}

const MAX_KNOWN_NAMES = 128;

/** Takes a cell whose meaning the format knows better than the column does. */
export type Conversion = (slot: number, input: string, isNumber: boolean) => void;

export class JsonRow {
  /** By slot. */
  conversions: (Conversion | undefined)[] | null = null;
  private readonly top: Level = { prefix: '', members: [] };
  private readonly draft: Draft;

  constructor(
    private readonly builder: BatchBuilder,
    private readonly json: JsonScanner,
  ) {
    this.draft = builder.draft;
  }

  /** Begins a draft and fills it from the value at the scanner. The caller ends the row. */
  read(): void {
    this.draft.begin();
    if (this.json.peek() === OPEN_OBJECT) this.readObject(this.top);
    else {
      this.json.skipValue();
      this.draft.fail(null, 'is not a JSON object');
    }
  }

  private readCell(slot: number): void {
    const { json, draft } = this;
    const byte = json.peek();
    const { bytes, at: start } = json;
    if (draft.cells[slot] !== ABSENT) draft.fail(slot, 'is given twice');
    const convert = this.conversions?.[slot];
    if (byte === QUOTE) {
      json.skipString();
      if (convert) convert(slot, json.parseFrom(start), false);
      else if (json.wasPlain) draft.text(slot, bytes, start + 1, json.at - 1);
      else if (isUtf8(bytes.subarray(start, json.at))) draft.value(slot, json.parseFrom(start));
      else draft.fail(slot, NOT_UTF8);
    } else if (byte === 45 || (byte >= 48 && byte <= 57)) {
      json.skipNumber();
      if (convert) convert(slot, bytes.toString('latin1', start, json.at), true);
      else if (json.wasPlain) draft.text(slot, bytes, start, json.at);
      else this.readFraction(slot, start);
    } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
      json.skipValue();
      draft.value(slot, byte === OPEN_ARRAY ? [] : {});
    } else draft.value(slot, json.readLiteral());
  }

  private readObject(level: Level): void {
    const { json } = this;
    json.at++;
    if (json.take(CLOSE_OBJECT)) return;
    let index = -1;
    do {
      index = this.readName(level, index + 1);
      const { slot, inner } = level.members[index];
      json.expect(COLON);
      if (slot !== IGNORED) this.readCell(slot);
      else if (inner && json.peek() === OPEN_OBJECT) this.readObject(inner);
      else json.skipValue();
    } while (json.hasMore(CLOSE_OBJECT));
  }

  /** Takes a name and returns its place among the level's members. */
  private readName({ members, prefix }: Level, likely: number): number {
    const { json } = this;
    json.peek();
    const { bytes, at } = json;
    for (let tries = members.length, index = likely; tries > 0; tries--, index++) {
      if (index >= members.length) index = 0;
      if (json.takeName(members[index].bytes)) return index;
    }
    const name = prefix + json.readString();
    const { slots } = this.builder;
    if (members.length === MAX_KNOWN_NAMES) members.pop();
    const inner = slots.reachesInto(name) ? { prefix: `${name}.`, members: [] } : null;
    return members.push({ bytes: new Uint8Array(bytes.subarray(at, json.at)), slot: slots.named(name), inner }) - 1;
  }

  /** Writers that hold numbers as floats give `7.0` or `1.6908192E9`. As an id or a time, that is the whole number. */
  private readFraction(slot: number, start: number): void {
    const { json, draft } = this;
    const { kind } = this.builder.slots.all[slot].type;
    const text = kind === 'text' || kind === 'timestamp' ? json.bytes.toString('latin1', start, json.at) : '';
    if (/\.0+$|e/i.test(text)) draft.value(slot, Number(text));
    else draft.text(slot, json.bytes, start, json.at);
  }
}
