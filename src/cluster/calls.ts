/** A cluster's side of the calls that a server alone makes to its engine's thread. */
import { checkScanOptions } from '../collisions/ranking.js';
import { COMPANIONS } from '../collisions/schema.js';
import { compile } from '../compiler/compile.js';
import { describeProgram } from '../compiler/describe.js';
import type { EngineStatus } from '../engine/status.js';
import { Refusal } from '../rows/refusal.js';
import type { Remote } from '../runtime/threads.js';
import type { Core } from '../service/core.js';
import { materializedView } from '../service/view-reads.js';
import type { Catalog } from '../sql/plan.js';
import type { Backlog } from './backlog.js';
import type { Head } from './messages.js';
import type { Post } from './post.js';
import { joinScans, joinValidations, type ScanPart, type ValidationPart } from './questions.js';
import type { MergedLists } from './replica.js';

export interface CallsOptions {
  catalog: Catalog;
  shards: number;
  post: Post;
  backlog: Backlog;
  lists: MergedLists;
  status(): EngineStatus;
}

type Calls = { [Name in Exclude<keyof Core, 'tick' | 'close'>]: (...parameters: Parameters<Core[Name]>) => unknown };

export const NO_OTHER_VIEWS =
  'A cluster keeps only the built-in collision view, and takes no SQL. Create other tables and views on a server without --cluster.';

const refusing = (message: string) => (): never => {
  throw new Refusal('invalid', message);
};

export function clusterCalls({ catalog, shards, post, backlog, lists, status }: CallsOptions): Remote<Core> {
  const refuseRows = (view: string): never => {
    materializedView(catalog, view);
    throw new Refusal('invalid', `In a cluster, ${COMPANIONS} is read a watch at a time, under /v1/watches.`);
  };
  const calls: Calls = {
    write: (batches, options) => post.send({ kind: 'write', batches, options }),
    moveClock: (table, time) => post.send({ kind: 'clock', table, time }),
    watch: (no, settings, options) => post.send({ kind: 'watch', no, settings, options }),
    unwatch: (no, options) => post.send({ kind: 'unwatch', no, options }),
    erase: (no, options) => post.send({ kind: 'erase', no, options }),
    notes: (prefix) => post.send({ kind: 'notes', prefix }),
    audit: (event) => post.send({ kind: 'audit', event }),
    auditTrail: (query) => post.send({ kind: 'audit-trail', query }),
    setBehind: (source, isBehind) => backlog.set(source, isBehind),
    evidence: async (no, candidate) => (await post.ask({ kind: 'evidence', no, candidate }, 1))[0],
    async scan(no, options) {
      checkScanOptions(options);
      return joinScans(await post.ask<ScanPart>({ kind: 'scan', no, options }, shards), options, lists.head as Head);
    },
    validate: async (watches) => joinValidations(await post.ask<ValidationPart>({ kind: 'validate', watches }, shards)),
    explain: (view) => describeProgram(compile(materializedView(catalog, view), catalog)),
    status,
    sql: refusing(NO_OTHER_VIEWS),
    backup: refusing("A cluster's state is in its Kafka topics, so an instance has nothing to back up."),
    viewRows: refuseRows,
    viewSum: refuseRows,
    viewKey: refuseRows,
    setFollowed: (view, isFollowed) => isFollowed && refuseRows(view),
    nextItem: refusing('no read is open'),
    endStream: () => {},
  };
  return (async (method, parameters) => Reflect.apply(calls[method as keyof Calls], calls, parameters)) as Remote<Core>;
}
