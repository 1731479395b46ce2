// Colyseus's bare decoder, with no SDK around it and no callbacks.

import { timeDecoding } from "./decode.js";
import { readFrames } from "./files.js";
import { Mirror } from "./schema.js";

timeDecoding(readFrames(), () => new Mirror());
