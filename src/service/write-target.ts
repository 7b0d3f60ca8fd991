import type { Change, EngineApi, Reader, Receipt } from '../engine/api.js';

/** As much of an engine as the writer needs. In a cluster, the leader's ledger stands in for one. */
export interface WriteTarget extends Pick<EngineApi, 'catalog' | 'notes' | 'write'> {
  transact(decide: (reader: Pick<Reader, 'select'>) => Promise<Change[]>): Promise<Receipt>;
}
