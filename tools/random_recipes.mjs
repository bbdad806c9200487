#!/usr/bin/env node
// Writes seeded random training runs, with what tfjs's own fit() gives, for check_runs.py.
// NODE_PATH must lead to @tensorflow/tfjs.
import fs from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';

const SAMPLES = 7, BATCH = 3, EPOCHS = 3, STEPS = 4, TOKENS = 9, CLASSES = 3;

const [folder, first = 0, count = 100] = process.argv.slice(2);
if (!folder || folder === '--help') {
  console.log('usage: random_recipes.mjs FOLDER [FIRST_SEED [COUNT]]');
  process.exit(folder ? 0 : 2);
}
const tf = createRequire(import.meta.url)('@tensorflow/tfjs');
tf.enableProdMode();

function npy(tensor) {
  const [descr, Values] = tensor.dtype === 'int32' ? ['<i4', Int32Array] : ['<f4', Float32Array];
  const header = `{'descr': '${descr}', 'fortran_order': False, 'shape': (${tensor.shape},)}\n`;
  const start = Buffer.from('\x93NUMPY\x01\x00' + String.fromCharCode(header.length, 0), 'latin1');
  const values = Values.from(tensor.dataSync());
  return Buffer.concat([start, Buffer.from(header), Buffer.from(values.buffer)]);
}

class Recipe {
  choices = {};
  excuses = [];

  constructor(seed) {
    this.seed = seed * 1000;
  }

  uniform(shape, low, high) {
    return tf.randomUniform(shape, low, high, 'float32', ++this.seed);
  }

  integers(shape, end) {
    return this.uniform(shape, 0, end).floor().toInt();
  }

  pick(name, ...options) {
    return (this.choices[name] = options[this.integers([1], options.length).dataSync()[0]]);
  }

  // The input, its data, and features.
  body() {
    const hasTokens = this.pick('input', 'numbers', 'tokens') === 'tokens';
    const x = tf.input(hasTokens ? { shape: [STEPS], dtype: 'int32' } : { shape: [STEPS, 2] });
    const shape = [SAMPLES, ...x.shape.slice(1)];
    const data = hasTokens ? this.integers(shape, TOKENS) : this.uniform(shape, -1, 1);
    let y = hasTokens ? tf.layers.embedding({ inputDim: TOKENS, outputDim: 3 }).apply(x) : x;
    const kernelRegularizer = this.pick('regularised', false, true)
      ? tf.regularizers.l1l2({ l1: 0.02, l2: 0.03 })
      : undefined;
    const trainable = this.pick('trainable', true, true, false);
    y = tf.layers.dense({ units: 3, activation: 'tanh', kernelRegularizer, trainable }).apply(y);
    if (this.pick('batch norm', false, false, true)) {
      y = tf.layers.reshape({ targetShape: [2, STEPS / 2, 3] }).apply(y);
      y = tf.layers.batchNormalization({ momentum: 0.5 }).apply(y);
    }
    return [x, data, tf.layers.flatten().apply(y)];
  }

  // An output, its loss, and its targets.
  head(features, name) {
    const activation = this.pick(`${name} activation`, 'softmax', 'sigmoid', 'softplus');
    const loss = this.pick(`${name} loss`, 'categoricalCrossentropy', 'binaryCrossentropy',
      'sparseCategoricalCrossentropy', 'meanSquaredError', 'meanAbsoluteError');
    const labels = this.integers([SAMPLES], CLASSES);
    const targets = loss.startsWith('sparse') ? labels : tf.oneHot(labels, CLASSES);
    const y = tf.layers.dense({ units: CLASSES, activation, name }).apply(features);
    return { name, y, loss, targets: targets.toFloat() };
  }

  optimizer() {
    const kind = this.pick('optimiser', 'sgd', 'momentum', 'adam', 'adam', 'rmsprop', 'adagrad');
    if (kind === 'sgd') return tf.train.sgd(0.1);
    if (kind === 'momentum') return tf.train.momentum(0.1, 0.7, this.pick('nesterov', false, true));
    if (kind === 'adagrad') {
      this.excuses.push('Adagrad');
      return kind;
    }
    const epsilon = this.pick('epsilon', 1e-4, 1e-2);
    if (kind === 'adam') return tf.train.adam(0.02, 0.8, 0.99, epsilon);
    return tf.train.rmsprop(0.02, 0.8, this.pick('momentum', 0, 0.7), epsilon);
  }

  async write(run) {
    const save = (name, data) => fs.writeFileSync(path.join(run, name), data);
    const [x, data, features] = this.body();
    const heads = [...this.pick('outputs', 'b', 'ba')].map((name) => this.head(features, name));
    const model = tf.model({ inputs: x, outputs: heads.map((head) => head.y) });
    model.setWeights(model.weights.map(({ shape, name }) =>
      this.uniform(shape, name.includes('variance') ? 0.1 : -0.5, 0.5)));
    const loss = this.pick('losses', 'list', 'names') === 'list'
      ? heads.map((head) => head.loss)
      : Object.fromEntries(heads.map((head) => [head.name, head.loss]));
    model.compile({ optimizer: this.optimizer(), loss, metrics: [] });
    fs.mkdirSync(run, { recursive: true });
    const handler = tf.io.withSaveHandler(async ({ weightData, weightSpecs, ...saved }) => {
      const weightsManifest = [{ paths: ['weights.bin'], weights: weightSpecs }];
      save('model.json', JSON.stringify({ ...saved, weightsManifest }));
      save('weights.bin', Buffer.from(weightData));
    });
    await model.save(handler, { includeOptimizer: true });
    const targets = heads.map((head) => head.targets);
    const options = { batchSize: BATCH, epochs: EPOCHS, shuffle: false, verbose: 0 };
    const losses = (await model.fit(data, targets, options)).history.loss;
    save('x0.npy', npy(data));
    targets.forEach((tensor, i) => save(`y${i}.npy`, npy(tensor)));
    [model.predict(data)].flat().forEach((y, i) => save(`after${i || ''}.npy`, npy(y)));
    const facts = { choices: this.choices, excuses: this.excuses };
    const oracle = `tfjs ${tf.version.tfjs}`;
    save('run.json', JSON.stringify({ oracle, batch: BATCH, losses, ...facts }));
  }
}

for (let seed = Number(first); seed < Number(first) + Number(count); seed++) {
  await new Recipe(seed).write(path.join(folder, `${seed}`));
}
