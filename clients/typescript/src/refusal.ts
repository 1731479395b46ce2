// The client's one kind of error.

/** Why an intent or the session was turned away. The pages on clients and on the protocol list the codes. */
export class Refusal extends Error {
  readonly code: string;

  constructor(code: string, reason: string) {
    super(reason);
    this.code = code;
  }
}
