#!/usr/bin/env -S GLIBC_TUNABLES=glibc.malloc.hugetlb=1 node
// That asks for huge pages, which make a lookup in a large table cheaper. It can be set only as a process starts.
import { createRequire } from 'node:module';
import { setFlagsFromString } from 'node:v8';
import { Command, CommanderError } from 'commander';
import { register as backup } from './commands/backup.js';
import { register as demo } from './commands/demo.js';
import { register as explain } from './commands/explain.js';
import { register as generate } from './commands/generate.js';
import { register as replay } from './commands/replay.js';
import { register as restore } from './commands/restore.js';
import { register as serve } from './commands/serve.js';
import { register as top } from './commands/top.js';
import { register as validate } from './commands/validate.js';
import { register as watch } from './commands/watch.js';
import { ExitCode, reportFailure } from './exit.js';
import { addExamples } from './flags.js';

// Batches lie outside the heap but count toward its limit. The heap is small, so V8 would collect all of it many times a second.
setFlagsFromString('--heap-growing-percent=300');

const { description, version } = createRequire(import.meta.url)('../../package.json');

const program = new Command('cotrail').description(description).version(version).exitOverride();
for (const register of [demo, serve, watch, replay, top, validate, explain, generate, backup, restore])
  register(program);
for (const command of program.commands) command.showHelpAfterError(`See: cotrail ${command.name()} --help`);
addExamples(program, 'cotrail demo', 'cotrail top 100000000009 records.csv', 'cotrail serve --data ./cotrail-data');

// A reader that has seen enough, such as `head`, is no failure.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  process.exit(error.code === 'EPIPE' ? ExitCode.done : reportFailure(error));
});

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? ExitCode.done : ExitCode.wrongCall;
  else process.exit(reportFailure(error));
}
