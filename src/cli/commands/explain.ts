import { readFile } from 'node:fs/promises';
import type { Command } from 'commander';
import { addExamples } from '../flags.js';

export function register(program: Command): void {
  const command = program
    .command('explain')
    .description("print the maps, the trigger program and each statement's cost")
    .argument('[file]', 'tables and views in SQL (default: the built-in ones)')
    .action(explain);
  addExamples(command, 'cotrail explain', 'cotrail explain schemas/examples/shipping.sql');
}

async function explain(file: string | undefined): Promise<void> {
  const { collisionsSql } = await import('../../collisions/schema.js');
  const { explainSql } = await import('../../compiler/explain.js');
  console.log(await explainSql(file ? await readFile(file, 'utf8') : collisionsSql()));
}
