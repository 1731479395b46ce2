// Plays a script through the serializer that a Colyseus room uses, with no sockets.

import { ClientState, SchemaSerializer } from "@colyseus/core";
import { StateView } from "@colyseus/schema";

import { script, writeFrames } from "./files.js";
import { printMedian } from "./rounds.js";
import { Stage, checkFrames, hasSight } from "./schema.js";

class Client {
  state = ClientState.JOINED;
  view = hasSight ? new StateView() : undefined;
  frame = undefined;

  raw(frame) {
    this.frame = frame;
  }
}

let frames;

function round() {
  const stage = new Stage();
  const serializer = new SchemaSerializer();
  serializer.reset(stage.state);
  const clients = Array.from({ length: script.viewers }, () => new Client());
  frames = [serializer.getFullState(clients[0]).slice()];
  let bytes = 0;
  let millis = 0;
  for (const [number, tick] of script.ticks.entries()) {
    for (const client of clients) client.frame = undefined;
    const start = performance.now();
    stage.play(tick, clients);
    serializer.applyPatches(clients);
    const end = performance.now();
    if (clients[0].frame) {
      frames.push(clients[0].frame.slice());
    }
    if (number >= script.warm_up) {
      millis += end - start;
      for (const client of clients) bytes += client.frame?.length ?? 0;
    }
  }
  checkFrames(frames);
  for (const client of clients) client.view?.dispose();
  const ticks = script.ticks.length - script.warm_up;
  return { bytes: bytes / ticks, micros: (millis * 1000) / ticks, viewers: script.viewers };
}

printMedian(round);
writeFrames(frames);
