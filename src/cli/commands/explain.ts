import { readFile } from 'node:fs/promises';
import type { Command } from 'commander';
import { Refusal } from '../../rows/refusal.js';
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
  if (!file) return void process.stdout.write(await explainSql(collisionsSql()));
  const sql = await readFile(file, 'utf8');
  // A file may build on the built-in tables, or define its own under their names.
  const program = await explainSql(sql, collisionsSql()).catch((error) => {
    if (error instanceof Refusal && error.message.endsWith('already exists')) return explainSql(sql);
    throw error;
  });
  process.stdout.write(program);
}
