/** Times and decimals that a binary format or Kafka Connect holds as integers. */
import { DAY_MS } from '../rows/time-zone.js';
import { decimalText } from '../rows/values.js';
import type { Draft } from './draft.js';

export interface TimeUnit {
  /** How many of the unit make a millisecond; below 1 for longer units. */
  perMs: number;
  /** It names no zone. */
  local: boolean;
}

export const DAYS: TimeUnit = { perMs: 1 / DAY_MS, local: true };

/** By Avro's logical type, or the name in a Connect schema. */
export const TIME_UNITS = new Map<unknown, TimeUnit>([
  ['date', DAYS],
  ['timestamp-millis', { perMs: 1, local: false }],
  ['timestamp-micros', { perMs: 1e3, local: false }],
  ['timestamp-nanos', { perMs: 1e6, local: false }],
  ['local-timestamp-millis', { perMs: 1, local: true }],
  ['local-timestamp-micros', { perMs: 1e3, local: true }],
  ['local-timestamp-nanos', { perMs: 1e6, local: true }],
  ['org.apache.kafka.connect.data.Date', DAYS],
  ['org.apache.kafka.connect.data.Timestamp', { perMs: 1, local: true }],
  ['io.debezium.time.Date', DAYS],
  ['io.debezium.time.Timestamp', { perMs: 1, local: true }],
  ['io.debezium.time.MicroTimestamp', { perMs: 1e3, local: true }],
  ['io.debezium.time.NanoTimestamp', { perMs: 1e6, local: true }],
]);

export function putTime(draft: Draft, slot: number, count: number | bigint, { perMs, local }: TimeUnit): void {
  let time: number;
  if (perMs <= 1) time = Math.round(Number(count) / perMs);
  else if (typeof count === 'number') time = Math.floor(count / perMs);
  else time = Number(count / BigInt(perMs)) - (count % BigInt(perMs) < 0n ? 1 : 0);
  draft.time(slot, time, local);
}

const MAX_DECIMAL_BYTES = 512;

/** From the scaled integer in big-endian two's complement. */
export function putDecimal(draft: Draft, slot: number, bytes: Buffer, scale: number): void {
  if (bytes.length === 0 || bytes.length > MAX_DECIMAL_BYTES || !(scale >= 0 && scale <= 1000)) {
    draft.fail(slot, 'is not a decimal of a size that can be read');
    return;
  }
  const scaled = BigInt.asIntN(bytes.length * 8, BigInt(`0x${bytes.toString('hex')}`));
  draft.value(slot, decimalText(String(scaled), scale));
}
