// One WebSocket. Once it is closed from this side, it reports nothing more.

import type { Codec, Frame } from "./protocol.js";

export interface LinkEvents {
  onOpen(): void;
  onFrame(frame: string | ArrayBuffer): void;
  onLost(): void;
}

export class Link {
  /** How far it has come: a `greeted` one has sent its hello, or is waiting for the token to put in it. */
  phase: "opening" | "greeted" | "welcomed" = "opening";
  readonly #socket: WebSocket;
  #events: LinkEvents | undefined;

  constructor(Socket: typeof WebSocket, address: string, codec: Codec, events: LinkEvents) {
    this.#events = events;
    this.#socket = new Socket(address, codec.subprotocol);
    this.#socket.binaryType = "arraybuffer";
    this.#socket.addEventListener("open", () => this.#events?.onOpen());
    this.#socket.addEventListener("message", (event) => this.#events?.onFrame(event.data));
    this.#socket.addEventListener("error", () => this.#events?.onLost());
    this.#socket.addEventListener("close", () => this.#events?.onLost());
  }

  send(frame: Frame): void {
    this.#socket.send(frame as string | Uint8Array<ArrayBuffer>);
  }

  close(code: number): void {
    this.#events = undefined;
    this.#socket.close(code);
  }
}
