/** The packer's thread. */
import { constants, setPriority } from 'node:os';
import { type MessagePort, parentPort } from 'node:worker_threads';
import { answerCalls } from '../threads.js';
import { JOBS } from './packer-jobs.js';

// Commits and reads get a core first. Only on Linux does a thread have a priority of its own.
if (process.platform === 'linux') setPriority(constants.priority.PRIORITY_LOW);

answerCalls(parentPort as MessagePort, (job, parameters) =>
  Reflect.apply(JOBS[job as keyof typeof JOBS], JOBS, parameters),
);
