// Applies a player's own inputs at once, and again on top of each frame until the server has applied them too.

import type { Entity } from "./entity.js";
import { copy, readFloats, writeFloats } from "./floats.js";
import type { Group } from "./group.js";
import { blend, round } from "./history.js";
import { Kind } from "./layout.js";
import type { Mirror } from "./mirror.js";
import type { Struct } from "./values.js";

/** With this much unanswered, the link is down, and the entity waits for it. */
const LONGEST_LEAD_MS = 3000;
/** More than that holds at any sensible tick rate. */
export const MAX_PENDING = 1024;
/** After a pause of the page, no more steps than this are made up. */
const MAX_MISSED_STEPS = 5;
/** A wrong guess is put right by about two thirds in this time. */
const CORRECTION_MS = 100;

/** Changes `entity` just as the server does with one input, in a tick of so many `seconds`. */
export type Step<T, Input> = (entity: T, input: Input, seconds: number) => void;

/** Where a predictor's inputs go. */
export interface Outlet<Input> {
  /** Gives the intent's id, or 0 if it is not sent. */
  publish(input: Input): number;
  isRefused(id: number): boolean;
}

type Guess<T> = {
  /** With every pending input applied. */
  value: T;
  /** What it rests on. */
  entity: Entity;
  placings: number;
  frames: number;
  /** How far each number is drawn from the guess, as of `errorAt`. */
  error: number[];
  errorAt: number;
};

/** Moves the entity that this player owns without waiting for the server. Make one with `client.predict`. */
export class Predictor<T, Input> {
  readonly #mirror: Mirror;
  readonly #group: Group;
  readonly #outlet: Outlet<Input>;
  readonly #step: Step<T, Input>;
  /** The inputs that the server may still apply, each with the id of its intent. */
  #pending: { id: number; input: Input }[] = [];
  #nextStepAt = -Infinity;
  #guess: Guess<T> | undefined;
  #sessions = 0;
  #sent = 0;

  constructor(mirror: Mirror, name: string, outlet: Outlet<Input>, step: Step<T, Input>) {
    this.#mirror = mirror;
    this.#group = mirror.group(name);
    this.#outlet = outlet;
    this.#step = step;
  }

  /** How many inputs the last `update` published. */
  get sent(): number {
    return this.#sent;
  }

  /**
   * Call this in each drawn frame. It publishes `input` once for each of the server's steps that is due.
   *
   * Returns the entity to draw, or `undefined` while the player owns none.
   */
  update(input: Input, now = performance.now()): T | undefined {
    this.#sent = 0;
    const hasLostInputs = this.#forgetAnswered();
    const entity = this.#group.mine;
    if (entity === undefined) {
      this.#guess = undefined;
      this.#nextStepAt = -Infinity;
      return undefined;
    }
    if (this.#guess?.frames !== this.#mirror.frames || hasLostInputs) {
      this.#guess = this.#guessAgain(entity, now);
    }
    this.#takeSteps(this.#guess, input, now);
    return this.#draw(this.#guess, input, now);
  }

  /** Drops the inputs that the server has applied or refused. Returns whether there were any. */
  #forgetAnswered(): boolean {
    if (this.#sessions !== this.#mirror.sessions) {
      this.#sessions = this.#mirror.sessions;
      this.#pending = [];
      this.#guess = undefined;
    }
    const count = this.#pending.length;
    this.#pending = this.#pending.filter(({ id }) => id > this.#mirror.lastInput && !this.#outlet.isRefused(id));
    return this.#pending.length < count;
  }

  #guessAgain(entity: Entity, now: number): Guess<T> {
    const value = copy(entity.value) as T;
    for (const { input } of this.#pending) {
      this.#apply(value, input);
    }
    const layout = entity.schema.shared;
    const error = layout.numbers.map(() => 0);
    const old = this.#guess;
    // An entity that was sent whole has jumped, which is no wrong guess.
    if (old?.entity === entity && old.placings === entity.placings) {
      const before = readFloats(layout.root, old.value as Struct);
      const after = readFloats(layout.root, value as Struct);
      for (const [index, field] of layout.numbers.entries()) {
        const shift = before[index] - after[index];
        if (field.kind === Kind.Step && Number.isFinite(shift)) {
          error[index] = old.error[index] * fading(old, now) + shift;
        }
      }
    }
    return { value, entity, placings: entity.placings, frames: this.#mirror.frames, error, errorAt: now };
  }

  /** A step that cannot be sent stays due, so the entity stands still at its end. */
  #takeSteps(guess: Guess<T>, input: Input, now: number): void {
    const stepMs = this.#mirror.stepMs;
    const limit = Math.min(LONGEST_LEAD_MS / stepMs, MAX_PENDING);
    while (now >= this.#nextStepAt && this.#pending.length < limit) {
      const id = this.#outlet.publish(input);
      if (id === 0) {
        return;
      }
      const isFarBehind = now > this.#nextStepAt + MAX_MISSED_STEPS * stepMs;
      this.#nextStepAt = (isFarBehind ? now : this.#nextStepAt) + stepMs;
      this.#pending.push({ id, input: copy(input) });
      this.#sent += 1;
      this.#apply(guess.value, input);
    }
  }

  /** Goes part of the way into the next step, so that a key shows before that step is due. */
  #draw(guess: Guess<T>, input: Input, now: number): T {
    const layout = guess.entity.schema.shared;
    const next = copy(guess.value);
    this.#apply(next, input);
    const from = readFloats(layout.root, guess.value as Struct);
    const to = readFloats(layout.root, next as Struct);
    const fraction = 1 - Math.min(Math.max(this.#nextStepAt - now, 0) / this.#mirror.stepMs, 1);
    const share = fading(guess, now);
    const numbers = layout.numbers.map((field, index) => {
      // An aim follows the pointer at once.
      const blended = blend(field, from[index], to[index], field.kind === Kind.Angle ? 1 : fraction);
      return blended + round(guess.error[index] * share);
    });
    const drawn = copy(guess.value);
    writeFloats(layout.root, drawn as Struct, numbers);
    return drawn;
  }

  #apply(value: T, input: Input): void {
    this.#step(value, input, this.#mirror.stepMs / 1000);
  }
}

/** How much of a guess's error is left at `now`. */
function fading(guess: Guess<unknown>, now: number): number {
  return Math.exp(-Math.max(now - guess.errorAt, 0) / CORRECTION_MS);
}
