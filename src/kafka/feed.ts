/** Puts generated records on a topic, one to a message and keyed by object, as a real feed would. */
import { LOCATIONS } from '../collisions/schema.js';
import { RowEncoder } from '../formats/encode.js';
import type { Batch } from '../rows/batch.js';
import type { TableSchema } from '../rows/types.js';
import type { TopicOptions } from './api.js';
import { avroEncoder } from './avro-schemas.js';
import { asRefusal, KafkaClient } from './client.js';
import { choice, loadConfig } from './config.js';
import { Producer, partitionOf } from './producer.js';

/** `table` is `locations`. Creates the topic if it is missing, and resolves to the number of messages. */
export async function produceBatches(
  table: TableSchema,
  batches: Iterable<Batch> | AsyncIterable<Batch>,
  options: TopicOptions,
): Promise<number> {
  const name = options.topic ?? LOCATIONS;
  const format = choice('--format', options.format ?? 'json', ['json', 'csv', 'avro']);
  const client = new KafkaClient(loadConfig(options));
  try {
    const valuesOf =
      format === 'avro'
        ? avroValues(await avroEncoder('location', name, client.config))
        : (batch: Batch) => Array.from(new RowEncoder(table, batch, format).pieces(1), (line) => line.subarray(0, -1));
    const producer = new Producer(client, await client.ensureTopic(name));
    let count = 0;
    for await (const batch of batches) {
      const [objects] = batch.columns;
      const keys = textsOf(batch);
      const partitions: number[] = [];
      const messages = valuesOf(batch).map((value, row) => {
        const object = objects[row];
        partitions[object] ??= partitionOf(keys[object], producer.topic);
        return { partition: partitions[object], key: keys[object], value };
      });
      await producer.send(messages);
      count += batch.count;
    }
    return count;
  } catch (error) {
    throw asRefusal(error, name);
  } finally {
    client.close();
  }
}

function textsOf({ texts: { bytes, ends } }: Batch): Buffer[] {
  return Array.from(ends, (end, id) => Buffer.from(bytes.subarray(ends[id - 1] ?? 0, end)));
}

const avroValues =
  (encode: (record: object) => Buffer) =>
  (batch: Batch): Buffer[] => {
    const texts = textsOf(batch).map(String);
    const [no, ct, lac, ci] = batch.columns;
    return Array.from(ct, (time, row) =>
      encode({ no: texts[no[row]], ct: time, lac: texts[lac[row]], ci: texts[ci[row]] }),
    );
  };
