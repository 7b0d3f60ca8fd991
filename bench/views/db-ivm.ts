/**
 * @tanstack/db-ivm, with every advantage: it runs in memory, is handed the old row of each delete and update,
 * and its plans filter first and pack keys into plain numbers, which it need not hash.
 */
import { D2, type IStreamBuilder, MultiSet, output, type RootStreamBuilder } from '@tanstack/db-ivm';
import type { Example, Row } from './example.js';
import type { Peer } from './peer.js';

export function openDbIvm(example: Example): Peer {
  const graph = new D2();
  const inputs = new Map<string, RootStreamBuilder<Row>>();
  const answer = example.dbIvm((table) => {
    const input = graph.newInput<Row>();
    inputs.set(table, input);
    return input;
  });
  graph.finalize();
  return {
    async load(step) {
      for (const [name, input] of inputs) {
        const weighted: [Row, number][] = [];
        for (const { table, removed, added } of step) {
          if (table === name && removed) weighted.push([removed, -1]);
          if (table === name && added) weighted.push([added, 1]);
        }
        input.sendData(new MultiSet(weighted));
      }
    },
    refresh: async () => graph.run(),
    finish: async () => answer(),
  };
}

/** The current value of each key of a `reduce`, which takes the old one back before it gives the new. */
export function latest<Value>(stream: IStreamBuilder<[number, Value]>): Map<number, Value> {
  const values = new Map<number, Value>();
  stream.pipe(
    output((changes) => {
      for (const [[key, value], weight] of changes.getInner()) {
        if (weight > 0) values.set(key, value);
        else values.delete(key);
      }
    }),
  );
  return values;
}
