import type { TopRow } from '../../dist/index.js';
import type { Broker } from '../broker.js';
import type { Scenario } from '../scenario.js';
import type { InputFile, Location } from './inputs.js';

export interface Context {
  scenario: Scenario;
  broker: Broker;
  files: InputFile[];
  records: Location[];
  /** A data folder that holds the records and the watches, and that nothing has open. */
  filled: string;
  watched: string[];
  /** What every path must come to, for each watch. */
  lists: TopRow[][];
  /** Paths in one group do the same job, so their times are comparable. */
  note(group: string, path: string, seconds: number): void;
  /** Notes how long `run` takes. */
  time<Result>(group: string, path: string, run: () => Promise<Result>): Promise<Result>;
}
