/**
 * Appends the rows of one message or request body to the builder that it was made for. Bad rows go to the builder.
 * A payload that cannot be read at all is thrown as a Refusal, and may have left rows that the caller must roll back.
 */
export type Decoder = (bytes: Buffer, start: number, end: number) => void;
