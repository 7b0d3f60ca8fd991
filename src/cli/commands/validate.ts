import type { Command } from 'commander';
import type { Validation } from '../../service/api.js';
import { ExitCode, WrongCall } from '../exit.js';
import { addExamples, addTargetFlags, repeated, type TargetFlags } from '../flags.js';
import { printable, printJson } from '../output.js';

interface ValidateFlags extends TargetFlags {
  watch?: string[];
  json?: boolean;
}

export function register(program: Command): void {
  const command = program
    .command('validate')
    .description('recompute from the stored rows, and print each difference from the live views');
  addTargetFlags(command)
    .option('--watch <object>', 'check only this watch; may be repeated', repeated)
    .option('--json', 'print the result as JSON')
    .action(validate);
  addExamples(
    command,
    'cotrail validate --url http://127.0.0.1:8080',
    'cotrail validate --data ./cotrail-data --watch 100000000009',
  );
}

async function validate(flags: ValidateFlags): Promise<void> {
  const validation = await run(flags);
  const { ok, checked, differences } = validation;
  if (!ok) process.exitCode = ExitCode.failed;
  if (flags.json) return printJson(validation);
  for (const difference of differences) console.log(printable(JSON.stringify(difference)));
  console.log(`Watches and views checked: ${checked}. Differences: ${ok ? 'none' : differences.length}.`);
}

async function run({ url, data, watch: watches }: ValidateFlags): Promise<Validation> {
  if (url) {
    const { Client } = await import('../client.js');
    return new Client(url).call('POST', '/v1/validate', { json: { watches } });
  }
  if (!data) throw new WrongCall('say what to validate: a running server with --url, or a data folder with --data.');
  const { openService } = await import('../../service/open.js');
  const service = await openService({ data, mustExist: true });
  try {
    await service.audit({ actor: 'local', route: 'cotrail validate', action: 'query', objects: watches ?? [] });
    return await service.validate(watches);
  } finally {
    await service.close();
  }
}
