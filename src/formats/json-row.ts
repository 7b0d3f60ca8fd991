/** One JSON object into a draft row. */
import { isUtf8 } from 'node:buffer';
import { ABSENT } from '../rows/batch.js';
import type { BatchBuilder } from './batch-builder.js';
import { type Draft, NOT_UTF8 } from './draft.js';
import { JSON_BYTES, type JsonScanner } from './json-scanner.js';
import { IGNORED } from './slots.js';

const { QUOTE, COLON, OPEN_ARRAY, OPEN_OBJECT, CLOSE_OBJECT } = JSON_BYTES;

/** The members met at one level of nesting. Rows repeat them, mostly in order, so they are compared and not parsed. */
interface Level {
  prefix: string;
  members: Member[];
}

interface Member {
  /** All from the previous value, or the opening brace, to the colon: `,"name":`. */
  lead: Uint8Array;
  isFirst: boolean;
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

  private readObject(level: Level): void {
    const { json } = this;
    json.at++;
    for (let index = -1; json.peek() !== CLOSE_OBJECT;) {
      index = this.takeLead(level, index + 1);
      const { slot, inner } = level.members[index];
      if (slot !== IGNORED) this.readCell(slot);
      else if (inner && json.peek() === OPEN_OBJECT) this.readObject(inner);
      else json.skipValue();
    }
    json.at++;
  }

  /** Returns the member's place in the level. Only an object's first member is likely to be at 0. */
  private takeLead(level: Level, likely: number): number {
    const { members } = level;
    const isFirst = likely === 0;
    for (let tries = members.length, index = likely; tries > 0; tries--, index++) {
      if (index >= members.length) index = 0;
      if (members[index].isFirst === isFirst && this.json.takeAll(members[index].lead)) return index;
    }
    return this.learnMember(level, isFirst);
  }

  private learnMember({ members, prefix }: Level, isFirst: boolean): number {
    const { json } = this;
    const { slots } = this.builder;
    const start = json.at;
    if (!isFirst) json.hasMore(CLOSE_OBJECT);
    const name = prefix + json.readString();
    json.expect(COLON);
    if (members.length === MAX_KNOWN_NAMES) members.pop();
    const lead = new Uint8Array(json.bytes.subarray(start, json.at));
    const inner = slots.reachesInto(name) ? { prefix: `${name}.`, members: [] } : null;
    return members.push({ lead, isFirst, slot: slots.named(name), inner }) - 1;
  }

  private readCell(slot: number): void {
    const { json, draft } = this;
    const byte = json.peek();
    const start = json.at;
    if (draft.cells[slot] !== ABSENT) draft.fail(slot, 'is given twice');
    if (byte === QUOTE) json.skipString();
    else if (byte === 45 || (byte >= 48 && byte <= 57)) json.skipNumber();
    else {
      this.readOther(slot, byte);
      return;
    }
    const quotes = byte === QUOTE ? 1 : 0;
    if (json.wasPlain && !this.conversions?.[slot]) draft.text(slot, json.bytes, start + quotes, json.at - quotes);
    else this.convert(slot, start, byte !== QUOTE);
  }

  private readOther(slot: number, first: number): void {
    const { json, draft } = this;
    if (first === OPEN_OBJECT || first === OPEN_ARRAY) {
      json.skipValue();
      draft.value(slot, first === OPEN_ARRAY ? [] : {});
    } else draft.value(slot, json.readLiteral());
  }

  private convert(slot: number, start: number, isNumber: boolean): void {
    const { json, draft } = this;
    const conversion = this.conversions?.[slot];
    if (conversion)
      conversion(slot, isNumber ? json.bytes.toString('latin1', start, json.at) : json.parseFrom(start), isNumber);
    else if (isNumber) this.readFraction(slot, start);
    else if (isUtf8(json.bytes.subarray(start, json.at))) draft.value(slot, json.parseFrom(start));
    else draft.fail(slot, NOT_UTF8);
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
