// Plays a script's ticks on Colyseus's state, and checks a decoder's copy of it.

import assert from "node:assert/strict";

import { Decoder, Encoder, schema, t } from "@colyseus/schema";

import { script } from "./files.js";
import { TYPES } from "./types.js";

export const hasSight = script.radius !== null;

// A view's frames all go in one buffer, which would otherwise grow during play, with a warning.
Encoder.BUFFER_SIZE = (hasSight ? 2048 : 16) * 1024;

const names = Object.keys(TYPES).filter((name) => script.ticks.some((tick) => tick[name].added.length > 0));

function mapOf(name) {
  const map = t.map(TYPES[name].Type);
  return hasSight ? map.view() : map;
}

const State = schema(Object.fromEntries(names.map((name) => [name, mapOf(name)])), "State");

/** One room's state. It also keeps the entities in arrays, which spares it a look-up by text for each change. */
export class Stage {
  state = new State();
  #entities = Object.fromEntries(names.map((name) => [name, []]));

  play(tick, clients) {
    for (const name of names) {
      this.#change(name, tick[name]);
    }
    const { walkers } = this.#entities;
    for (const [viewer, { entered, left }] of tick.sights.entries()) {
      const { view } = clients[viewer];
      for (const id of entered) view.add(walkers[id]);
      for (const id of left) view.remove(walkers[id]);
    }
  }

  #change(name, { added, changed, removed }) {
    const { Type, assign } = TYPES[name];
    const entities = this.#entities[name];
    for (const [id, values] of added) {
      entities[id] = new Type(values);
      this.state[name].set(String(id), entities[id]);
    }
    assign(entities, changed);
    for (const id of removed) this.state[name].delete(String(id));
  }
}

export class Mirror {
  #decoder = new Decoder(new State());

  apply(frame) {
    // The first byte is the message's code.
    this.#decoder.decode(frame, { offset: 1 });
  }

  check() {
    const decoded = this.#decoder.state.toJSON();
    for (const name of names) {
      assert.deepEqual(decoded[name] ?? {}, Object.fromEntries(script.expected[name]));
    }
  }
}

export function checkFrames(frames) {
  const mirror = new Mirror();
  for (const frame of frames) mirror.apply(frame);
  mirror.check();
}
