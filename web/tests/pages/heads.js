import { load } from "../dist/index.js";

export async function runHeads() {
  const model = await load("/checked/heads/model.pte");
  const npy = await (await fetch("/checked/heads/case1/input0.npy")).arrayBuffer();
  const data = new Float32Array(npy.slice(-4 * 28 * 28));
  const outputs = await model.run([{ data, shape: [1, 1, 28, 28] }]);
  model.dispose();
  return outputs.map((output) => ({ ...output, data: [...output.data] }));
}
