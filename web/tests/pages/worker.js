import { runHeads } from "./heads.js";

postMessage(await runHeads());
