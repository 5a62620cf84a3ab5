/** From a recording's file to a model's samples, through the browser's own decoder. */
import { blame } from "./errors.js";

export const SAMPLE_RATE = 16_000;

/** The mean of its channels. A decoder resamples to the rate of its context. */
export async function decodeRecording(file: File): Promise<Float32Array> {
  const bytes = await file.arrayBuffer().catch((cause: unknown) => {
    throw blame(file, cause);
  });
  const context = new OfflineAudioContext(1, 1, SAMPLE_RATE);
  const sound = await context.decodeAudioData(bytes).catch((cause: unknown) => {
    const fault = "is empty, damaged, or no recording that this browser reads";
    throw new Error(`${file.name} ${fault}; try a whole WAV, FLAC, MP3 or Ogg file`, { cause });
  });
  if (sound.numberOfChannels === 1) return sound.getChannelData(0);
  return mixDown(sound);
}

/** The browser does this off the main thread. */
async function mixDown(buffer: AudioBuffer): Promise<Float32Array> {
  const context = new OfflineAudioContext(1, buffer.length, SAMPLE_RATE);
  const source = new AudioBufferSourceNode(context, { buffer });
  const numberOfOutputs = buffer.numberOfChannels;
  const channels = source.connect(new ChannelSplitterNode(context, { numberOfOutputs }));
  const mean = new GainNode(context, { gain: 1 / numberOfOutputs });
  for (let channel = 0; channel < numberOfOutputs; channel++) channels.connect(mean, channel);
  mean.connect(context.destination);
  source.start();
  return (await context.startRendering()).getChannelData(0);
}
