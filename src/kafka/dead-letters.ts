import type { KafkaClient } from './client.js';
import type { Header, MessageCursor } from './message-cursor.js';
import { type PlacedMessage, Producer } from './producer.js';

/** With its headers, a letter is larger than a message that only just fitted its own topic, or that came compressed. */
export const DEAD_LETTER_SETTINGS = { 'max.message.bytes': String(64 * 2 ** 20) };

const MAX_REASON_LENGTH = 1000;
const header = (name: string, value: string | number): Header => [name, Buffer.from(String(value))];
const copy = (bytes: Buffer | null): Buffer | null => bytes && Buffer.from(bytes);

interface Letter extends PlacedMessage {
  /** Ours come after the message's own, since readers take the last of a name. */
  headers: Header[];
  ownHeaders: Header[];
}

/** Gathers unreadable messages. They must be flushed before the offsets behind them are stored. */
export class DeadLetters {
  private letters: Letter[] = [];
  private producer: Producer | undefined;

  constructor(
    private readonly client: KafkaClient,
    private readonly topic: string,
    private readonly sourceTopic: string,
  ) {}

  add(message: MessageCursor, reason: string): void {
    const { partition, offset } = message;
    const ownHeaders = [
      header('reason', reason.slice(0, MAX_REASON_LENGTH)),
      header('topic', this.sourceTopic),
      header('partition', partition),
      header('offset', offset),
    ];
    const headers = [...message.headers().map(([name, value]): Header => [name, copy(value)]), ...ownHeaders];
    this.letters.push({ partition, key: copy(message.key()), value: copy(message.value()), headers, ownHeaders });
  }

  /** Resolves to their number once they are durable. */
  async flush(): Promise<number> {
    const { letters, client } = this;
    if (letters.length === 0) return 0;
    this.producer ??= new Producer(client, await client.ensureTopic(this.topic, DEAD_LETTER_SETTINGS));
    for (const letter of letters) letter.partition %= this.producer.topic.leaders.length;
    await this.producer.send(letters, (letter: Letter) => {
      // Rather than stall the partition, say where the message is and leave its bytes there.
      return { key: null, value: null, headers: [...letter.ownHeaders, header('omitted', 'too large for this topic')] };
    });
    this.letters = [];
    return letters.length;
  }
}
