/** The packer's thread. */
import { type MessagePort, parentPort } from 'node:worker_threads';
import { answerCalls } from '../threads.js';
import { JOBS } from './packer-jobs.js';

answerCalls(parentPort as MessagePort, (job, parameters) =>
  Reflect.apply(JOBS[job as keyof typeof JOBS], JOBS, parameters),
);
