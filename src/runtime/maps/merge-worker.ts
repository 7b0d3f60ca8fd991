/** The thread that merges runs. */
import { type MessagePort, parentPort } from 'node:worker_threads';
import { answerCalls } from '../threads.js';
import { type MergeJob, mergePacked } from './merger.js';

answerCalls(parentPort as MessagePort, (_method, [job]) => mergePacked(job as MergeJob));
