/** How far a table has read its topic. It is stored as a note, in the same commit as the rows. */
import type { Log } from './api.js';
import { EARLIEST, type KafkaClient, LATEST } from './client.js';
import type { Topic } from './exchanges.js';

export interface Progress {
  topic: string;
  topicId: string;
  /** The next offset of each partition. */
  offsets: number[];
  lostOffsets: number;
  resets: number;
  deadLetters: number;
}

export const NO_PROGRESS: Progress = { topic: '', topicId: '', offsets: [], lostOffsets: 0, resets: 0, deadLetters: 0 };

/** Under the table's name, so that it goes when the table is dropped. */
export const progressNote = (table: string): string => `table/${table}/kafka`;

/** Fits stored progress to what the topic holds now. Whatever that skips is logged and counted. */
export async function resume(stored: Progress, topic: Topic, client: KafkaClient, log: Log): Promise<Progress> {
  const starts = await client.offsets(topic, EARLIEST);
  const progress = { ...stored, topic: topic.name, topicId: topic.id, offsets: starts };
  if (stored.topic !== topic.name) return progress;
  if (stored.topicId !== topic.id) {
    log.error(
      { topic: topic.name },
      'POSSIBLE DATA LOSS: the topic was deleted and made again; reading it from its start',
    );
    return { ...progress, resets: stored.resets + 1 };
  }
  const ends = await client.offsets(topic, LATEST, 'all');
  progress.offsets = starts.map((start, partition) => {
    const offset = stored.offsets[partition] ?? 0;
    const where = { topic: topic.name, partition, offset };
    if (offset < start) {
      log.error({ ...where, lostOffsets: start - offset }, 'DATA LOSS: retention removed offsets that were never read');
      progress.lostOffsets += start - offset;
      return start;
    }
    if (offset > ends[partition]) {
      log.error(
        { ...where, end: ends[partition] },
        'POSSIBLE DATA LOSS: the partition was cut back; reading on from its end',
      );
      progress.resets++;
      return ends[partition];
    }
    return offset;
  });
  return progress;
}
