import { createReadStream } from 'node:fs';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { Refusal } from '../../rows/refusal.js';
import type { InputFile } from './source.js';

const PIECE_BYTES = 1 << 18;

export interface Piece {
  bytes: Buffer;
  /** The share of the file that has been read. */
  done: number;
}

export async function* piecesOf(
  { path, size }: InputFile,
  isGzip: boolean,
  maxBytes = Infinity,
): AsyncGenerator<Piece> {
  if (size === 0) return;
  const chunkSize = Math.min(PIECE_BYTES, maxBytes);
  const file = createReadStream(path, { end: size - 1, highWaterMark: chunkSize });
  const stream: Readable = isGzip ? pipeline(file, createGunzip({ chunkSize }), () => {}) : file;
  try {
    for await (const bytes of stream) yield { bytes, done: file.bytesRead / size };
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw code?.startsWith('Z_') ? new Refusal('invalid', `its gzip data is damaged or cut short (${message})`) : error;
  }
}

export async function headOf(file: InputFile, isGzip: boolean): Promise<Buffer> {
  const pieces: Buffer[] = [];
  let size = 0;
  for await (const { bytes } of piecesOf(file, isGzip)) {
    pieces.push(bytes);
    size += bytes.length;
    if (size >= PIECE_BYTES) break;
  }
  return Buffer.concat(pieces);
}
