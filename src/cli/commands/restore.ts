import { open } from 'node:fs/promises';
import type { Command } from 'commander';
import { addExamples } from '../flags.js';

export function register(program: Command): void {
  const command = program
    .command('restore')
    .description('make a data folder from a backup')
    .argument('<file>', 'a file that `cotrail backup` wrote')
    .requiredOption('--data <dir>', 'a new or empty folder')
    .action(restore);
  addExamples(command, 'cotrail restore monday.backup --data ./cotrail-data');
}

async function restore(file: string, { data }: { data: string }): Promise<void> {
  const backup = await open(file);
  const { restoreBackup } = await import('../../service/backup.js');
  await restoreBackup(backup.createReadStream({ highWaterMark: 2 ** 20 }), data);
  console.error(`Restored. Start it with: cotrail serve --data ${data}`);
}
