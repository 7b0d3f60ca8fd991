/** The part of rocksdb-native 3 that cotrail uses. The package has no types. */
declare module 'rocksdb-native' {
  interface FamilyOptions {
    writeBufferSize: number;
    tableBlockSize: number;
    tableCacheIndexAndFilterBlocks: boolean;
    blockCache: boolean;
    filterPolicy: null;
  }

  interface Options extends FamilyOptions {
    /** Besides the default one. They get the same options. */
    columnFamilies: string[];
    readOnly: boolean;
    maxBackgroundJobs: number;
    maxOpenFiles: number;
    walRecoveryMode: number;
  }

  interface ReadBatch {
    get(key: Buffer): Promise<Buffer | null>;
    tryFlush(): void;
  }

  interface WriteBatch {
    tryPut(key: Buffer, value: Buffer): void;
    tryDeleteRange(from: Buffer, until: Buffer): void;
    /** Rejects with an error whose `cause` is RocksDB's. */
    flush(): Promise<void>;
  }

  /** A database, or a session on one of its column families. */
  export default class RocksDB {
    static constants: { walRecoveryMode: { TOLERATE_CORRUPTED_TAIL_RECORDS: number } };
    constructor(path: string, options: Options);
    ready(): Promise<void>;
    columnFamily(name: string): RocksDB;
    read(options: { capacity: number; autoDestroy: true }): ReadBatch;
    write(options: { capacity: number; autoDestroy: true }): WriteBatch;
    iterator(range: { gte: Buffer; lt: Buffer; limit: number }): AsyncIterable<{ key: Buffer; value: Buffer }>;
    /** Writes this family's memtable to a synced table file. */
    flush(): Promise<void>;
    compact(): Promise<void>;
    compactRange(first: Buffer, last: Buffer): Promise<void>;
    /** In bytes of table files. */
    approximateSize(from: Buffer, until: Buffer): Promise<number>;
    /** Syncs the write-ahead files, which all families share. */
    flushWAL(): Promise<void>;
    close(): Promise<void>;
  }
}
