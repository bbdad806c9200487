"""The mock and ingot against traffic of DISCO's own server and clients; see captures.zip's README.
$DISCO_CAPTURES may name a folder of the same form, which has runs of DISCO's own tasks too."""

import csv
import json
import os
import unittest
import zipfile
from pathlib import Path

from disco import REPLY, Federation, shapes_of, values_of
from joining import JoinTest
from message_pack import pack, unpack
from program import png


class Captures(JoinTest):
    def setUp(self):
        super().setUp()
        self.root = Path(os.environ.get("DISCO_CAPTURES", self.folder / "captures"))
        with zipfile.ZipFile(Path(__file__).with_name("captures.zip")) as archive:
            archive.extractall(self.folder / "captures")
        self.events = self.rows("index.tsv")

    def rows(self, name):
        return list(csv.DictReader((self.root / name).read_text().splitlines(), delimiter="\t"))

    def message(self, event):
        return unpack((self.root / event["file"]).read_bytes())

    def test_the_mock_answers_as_the_server_did(self):
        runs = {event["run"] for event in self.events} - {"http"}
        self.assertLessEqual({"edges", "shapes"}, runs)
        for run in runs:
            with self.subTest(run):
                self.replay([event for event in self.events if event["run"] == run])

    def replay(self, events):
        answers = [e for e in events if (e["direction"], e["kind"]) == ("to-client", "binary")]
        federation = Federation(self.message(answers[0])["payload"], least=2)
        got = {event["client"]: [] for event in events}
        peers = {name: messages.append for name, messages in got.items()}
        for event in (e for e in events if e["direction"] == "to-server"):
            peer = peers[event["client"]]
            if event["type"].startswith("GET /federated"):
                federation.open(peer)
            elif event["kind"] == "binary":
                federation.hear(peer, self.message(event))
            elif event["kind"] == "binary-last":
                federation.hear(peer, {"type": 0})
            elif event["kind"] == "close":
                federation.close(peer)
        for name, messages in got.items():
            wanted = [self.message(event) for event in answers if event["client"] == name]
            # One that is told to wait as it leaves may not have heard it.
            if len(messages) == len(wanted) + 1 and messages[-1] == {"type": 8}:
                messages.pop()
            self.assertEqual(len(messages), len(wanted), name)
            for ours, theirs in zip(messages, wanted):
                if "payload" in theirs:
                    self.assert_near(*(values_of(m.pop("payload")) for m in (ours, theirs)))
                self.assertEqual(ours | {"id": 0}, theirs | {"id": 0})

    def check_client(self, run, client, data):
        """It gets what that client got, and must send what that client sent."""
        own = [e for e in self.events if (e["run"], e["client"]) == (run, client)]
        messages = [self.message(event) for event in own if event["kind"] == "binary"]
        welcome, uploads, replies = ([m for m in messages if m["type"] == t] for t in (7, 10, 11))

        class Recording(Federation):
            def take(self, peer, message):
                self.payload = replies[len(self.sent()) - 1]["payload"]
                self.tell_weights(peer, REPLY, message["round"] + 1)

        tasks = json.loads((self.root / "http/tasks.json").read_text())
        model = (self.root / f"http/{run}-model.msgpack").read_bytes()
        mock = self.serve(next(task for task in tasks if task["id"] == run), model, Recording)
        mock.federation.payload, mock.federation.round = welcome[0]["payload"], welcome[0]["round"]
        path = self.root / f"data/{data}-{client.lower()}.csv"
        report = self.report(*self.words(mock, "--rounds", len(uploads), data=path))
        for ours, theirs in zip(mock.federation.sent(), uploads, strict=True):
            self.assert_near(values_of(ours["payload"]), values_of(theirs["payload"]))
            self.assertEqual(shapes_of(ours["payload"]), shapes_of(theirs["payload"]))
            self.assertEqual(ours | {"payload": 0}, theirs | {"payload": 0})
        scores = {
            int(row["own_round"]): float(row["validation_loss"])
            for row in self.rows("losses.tsv")
            if (row["run"], row["client"]) == (run, client)
        }
        for index, result in enumerate(report["rounds"]):
            self.assertAlmostEqual(result["validation_loss"], scores[index], delta=1e-3)

    def test_pictures_are_trained_on_as_by_discos_clients(self):
        # Client B has a picture that is not square, which DISCO scrambles.
        for client in "AC":
            self.check_client("shapes", client, "images")

    @unittest.skipUnless("DISCO_CAPTURES" in os.environ, "that task is DISCO's own")
    def test_tables_are_trained_on_as_by_discos_clients(self):
        for client in "ABC":
            self.check_client("titanic", client, "table")

    def shapes_task(self, **changes):
        tasks = json.loads((self.root / "http/tasks.json").read_text())
        task = next(task for task in tasks if task["id"] == "shapes")
        task["trainingInformation"] |= changes
        return task

    def large_task(self, **changes):
        task = self.shapes_task(IMAGE_H=202, IMAGE_W=202, roundDuration=1, **changes)
        model = unpack((self.root / "http/shapes-model.msgpack").read_bytes())
        layers = [layer["config"] for layer in model[1]["modelTopology"]["config"]["layers"]]
        layers[0]["batch_input_shape"] = [None, 202, 202, 3]
        layers[2] |= {"pool_size": [66, 66], "strides": [66, 66]}
        return task, model, layers

    def test_a_frozen_batch_norm_takes_statistics_as_in_tfjs(self):
        """The pictures are large enough for their squares to be taken in pieces."""
        task, model, layers = self.large_task(batchSize=7, epochs=1, validationSplit=0)
        layers[0]["trainable"], layers[1]["momentum"] = False, 0.5
        model[1]["trainingConfig"]["optimizer_config"]["config"]["learningRate"] = 0.0
        uploads = []
        for layers[1]["trainable"] in (True, False):
            mock = self.serve(task, pack(model))
            self.report(*self.words(mock, data=self.root / "data/images-a.csv"))
            uploads += self.uploads(mock)
        self.assert_near(*uploads)
        self.assertLess(max(uploads[1][-4:]), 0.9)

    def test_large_programs_that_take_turns_hand_on_their_state(self):
        """Two epochs, each with a smaller last batch and a validation, equal `train`'s."""
        task, model, _ = self.large_task(batchSize=7, epochs=2, validationSplit=0.01)
        adam = {"class_name": "Adam", "config": {"learningRate": 0.01, "epsilon": 0.01}}
        model[1]["trainingConfig"]["optimizer_config"] = adam
        colours = [[k * 20, 255 - k * k, k * 70 % 256] for k in range(12)]
        names = task["trainingInformation"]["LABEL_LIST"]
        for k, colour in enumerate(colours):
            self.write(f"{k}.png", png(1, colour))
        lines = [f"{k}.png,{names[k % 3]}\n" for k in range(12)]
        data = self.write("list.csv", "filename,label\n" + "".join(lines))
        self.report(*self.words(self.serve(task, pack(model)), "-o", "out", data=data))
        saved = {key: model[1][key] for key in ("modelTopology", "trainingConfig")}
        manifest = [{"paths": ["w.bin"], "weights": model[1]["weightSpecs"]}]
        self.write("model.json", json.dumps(saved | {"weightsManifest": manifest}))
        self.write("w.bin", model[1]["weightData"].data)
        (self.folder / "kept").mkdir()
        for k in range(1, 12):
            self.write(f"kept/{k:02}.png", png(1, colours[k]))
        self.write("y.csv", "".join(f"{k % 3}\n" for k in range(1, 12)))
        flags = "-i kept --targets y.csv --input-range 0,1 -b 7 --epochs 2 --no-shuffle -o alone"
        self.ingot("train", "model.json", *flags.split())
        self.assert_near(self.saved(), self.saved("alone"))

    def test_a_folder_of_classes_keeps_the_tasks_order(self):
        for row in csv.DictReader((self.root / "data/images-a.csv").read_text().splitlines()):
            (self.folder / "own" / row["label"]).mkdir(parents=True, exist_ok=True)
            picture = (self.root / "data" / row["filename"]).read_bytes()
            self.write(f"own/{row['label']}/{row['filename']}", picture)
        task = self.shapes_task(batchSize=100, validationSplit=0)
        model = (self.root / "http/shapes-model.msgpack").read_bytes()
        for out, data in (("a", self.folder / "own"), ("b", self.root / "data/images-a.csv")):
            self.report(*self.words(self.serve(task, model), "-o", out, data=data))
        self.assert_near(self.saved("a"), self.saved("b"))
        metadata = json.loads((self.folder / "a/metadata.json").read_text())
        self.assertEqual(metadata["labels"], ["rows", "columns", "dot"])
        self.ingot("run", "a", "-i", self.root / "data/a00.png", "--input-range", "0,1")


if __name__ == "__main__":
    unittest.main()
