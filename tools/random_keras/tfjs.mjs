// For each line {folder, topology, inputs} of its input: has tfjs build the model with weights of its
// own and save it, loads that again, and prints its outputs, or the error that stops it.
import fs from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';
import readline from 'node:readline';

const tf = createRequire(path.resolve(process.env.TFJS_DIR ?? '.', 'index.js'))('@tensorflow/tfjs');
tf.enableProdMode();
console.warn = () => {};

// Keras writes options that tfjs will not take.
function adapt(key, value) {
  if (value?.class_name === 'SeparableConv2D')
    for (const kind of ['initializer', 'regularizer', 'constraint']) delete value.config[`kernel_${kind}`];
  return value;
}

async function answer({ folder, topology, inputs }) {
  const made = await tf.models.modelFromJSON({ modelTopology: topology });
  made.weights.forEach((weight, seed) => {
    const low = weight.name.includes('variance') ? 0.3 : -0.7;
    weight.write(tf.randomUniform(weight.shape, low, 0.7, 'float32', seed + 1));
  });
  const saved = await made.save(tf.io.withSaveHandler(async (artifacts) => artifacts));
  const text = JSON.stringify({
    format: saved.format,
    modelTopology: saved.modelTopology,
    weightsManifest: [{ paths: ['weights.bin'], weights: saved.weightSpecs }],
  });
  fs.writeFileSync(path.join(folder, 'model.json'), text);
  fs.writeFileSync(path.join(folder, 'weights.bin'), Buffer.from(saved.weightData));
  const model = await tf.loadLayersModel({ load: async () => ({ ...saved, ...JSON.parse(text) }) });
  const xs = inputs.map(({ values, dtype }) => tf.tensor(values, undefined, dtype));
  return [model.predictOnBatch(xs)].flat().map((y) => y.arraySync());
}

for await (const line of readline.createInterface({ input: process.stdin })) {
  tf.engine().startScope();
  console.log(JSON.stringify(await answer(JSON.parse(line, adapt)).catch((error) => error.message)));
  tf.engine().endScope();
  tf.disposeVariables();
}
