// Fails unless the frames that Colyseus sent give what the script expects.

import { readFrames } from "./files.js";
import { checkFrames } from "./schema.js";

checkFrames(readFrames());
