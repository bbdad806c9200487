"""What `join` computes and sends, and what it refuses to."""

import math
import statistics
import unittest

from joining import ROWS, START, JoinTest, gradient, model_of, samples, step, task_of
from program import INGOT


def change(after, before):
    return [a - b for a, b in zip(after, before)]


def clipped(after, before, radius):
    scale = min(1, radius / math.dist(after, before))
    return [b + scale * d for b, d in zip(before, change(after, before))]


class Tasks(JoinTest):
    def test_only_weights_are_sent_and_the_user_is_told(self):
        for dialect in "ABC":
            mock = self.serve(dialect=dialect)
            said = self.call("env", *self.command(mock, "-o", "out")).stderr
            self.assertRegex(said, f"3 weights will be sent to {mock.url}(.|\n)*Round 0 .1 of 3.")
            self.assert_near(self.saved(), step(step(step(START, ROWS), ROWS), ROWS))
            keys = {tuple(message) for message in mock.federation.heard}
            self.assertEqual(keys, {("type",), ("type", "payload", "round")})
            self.assertEqual([message["round"] for message in mock.federation.sent()], [0, 1, 2])
            self.assertEqual(mock.requests[0], ("/tasks", ["Accept", "Host"]))

    def command(self, mock, *more):
        """A proxy must not get what is meant for this machine."""
        proxy = self.serve()
        self.addCleanup(lambda: self.assertEqual(proxy.requests, []))
        return ["no_proxy=", f"http_proxy={proxy.url}", INGOT, *self.words(mock, *more)]

    def test_adam_is_tfjss_and_remembers_across_rounds(self):
        config = {"learningRate": 0.1, "beta1": 0.9, "beta2": 0.99, "epsilon": 0.01}
        task = task_of(batchSize=3, validationSplit=0.2)
        mock = self.serve(task, model_of(optimizer={"class_name": "Adam", "config": config}))
        report = self.report(*self.words(mock))
        self.assertEqual((report["samples"], report["validation_samples"]), (8, 2))
        kept = [row for i, row in enumerate(ROWS) if i % 5]
        weights, first, second, steps = list(START), [0] * 3, [0] * 3, 0
        self.assertEqual(len(self.uploads(mock)), 3)
        for upload in self.uploads(mock):
            for at in (0, 3, 6):
                steps += 1
                for i, g in enumerate(gradient(weights, kept[at : at + 3])):
                    first[i] += 0.1 * (g - first[i])
                    second[i] += 0.01 * (g * g - second[i])
                    root = math.sqrt(second[i] / (1 - 0.99**steps))
                    weights[i] -= 0.1 * first[i] / (1 - 0.9**steps) / (root + 0.01)
            self.assert_near(upload, weights)

    def test_later_tables_are_standardised_and_one_hot(self):
        task = task_of(inputColumns=["kind", "size"], outputColumn="y")
        task["trainingInformation"]["categoricalColumns"] = {"kind": ["b", "a"]}
        mock = self.serve(task, model_of([0.1, 0.2, 0.3, 0.4]))
        data = self.write("t.csv", "\ufeffy;note;size;kind\r\n1;hi;4,0;a\r\n0;;;b\r\n")
        report = self.report(*self.words(mock, data=data))
        wanted = step([0.1, 0.2, 0.3, 0.4], [[0, 1, 1, 1], [1, 0, -1, 0]])
        self.assert_near(self.uploads(mock)[0], wanted)
        self.assertEqual(report["input_means"], [0, 0, 2])
        other = self.write("u.csv", "y,size,kind\n1,4,c\n")
        self.fails("line 2: 'c' under 'kind' is none of", *self.words(mock, data=other))

    def test_bad_data_is_refused_before_joining(self):
        mock = self.serve()
        for cause, text in {
            "has no column 'x1'": "x0,y\n1,0\n",
            "more than one column 'y'": "x0,x1,y,y\n1,2,0,1\n",
            "line 3: 'two' under 'x1' is no number": "x0,x1,y\n1,2,0\n1,two,0\n",
            "'' under 'y' is no number": "x0,x1,y\n1,2,\n",
            "line 2 has 4 cells": "x0,x1,y\n1,2,0,5\n",
        }.items():
            self.fails(cause, *self.words(mock, data=self.write("bad.csv", text)))
        self.assertEqual(mock.federation.heard, [])

    def test_weights_that_are_not_finite_are_never_sent(self):
        mock = self.serve(model=model_of(optimizer={"class_name": "SGD", "config": {"lr": 1e38}}))
        self.fails("not finite", *self.words(mock, data=self.table([[1e3, 5e2, 1]])))
        self.assertEqual(mock.federation.sent(), [])

    def test_the_change_is_clipped_from_the_first_round_on(self):
        mock = self.serve(task_of(privacy={"clippingRadius": 0.05}))
        self.report(*self.words(mock))
        uploads = self.uploads(mock)
        for before, upload in zip([START, *uploads[:2]], uploads, strict=True):
            self.assert_near(upload, clipped(step(before, ROWS), before, 0.05))

    def test_later_clipping_is_by_tensor(self):
        mock = self.serve(task_of(privacy={"byzantineFaultTolerance": {"clippingRadius": 0.01}}))
        self.report(*self.words(mock))
        plain = step(START, ROWS)
        wanted = clipped(plain[:2], START[:2], 0.01) + clipped(plain[2:], START[2:], 0.01)
        self.assert_near(self.uploads(mock)[0], wanted)

    def test_noise_has_the_deviation_that_is_printed(self):
        rows, start = samples(4, 2000), [0.0] * 2001
        adaptive = {"clippingRadius": 0.5, "epsilon": 10, "delta": 0.01}
        for privacy, deviation, text in (
            ({"noiseScale": 0.5, "clippingRadius": 0.01}, 0.25, "standard deviation 0.25"),
            ({"differentialPrivacy": adaptive}, 0.5 * 2.0657, "noise of 2.066 times"),
        ):
            mock = self.serve(task_of(2000, privacy=privacy), model_of(start))
            report = self.report(*self.words(mock, data=self.table(rows)))
            self.assertIn(text, report["privacy"])
            first, second, _ = self.uploads(mock)
            # That is nine standard errors.
            self.assertAlmostEqual(statistics.pstdev(first) / deviation, 1, delta=0.15)
            self.assertLess(abs(statistics.correlation(first, change(second, first))), 0.2)

    def test_the_list_says_what_cannot_be_joined(self):
        refusals = {
            "'gpt'": {"tensorBackend": "gpt"},
            "'decentralized'": {"scheme": "decentralized"},
            "'secure'": {"aggregationStrategy": "secure"},
            "'text'": {"dataType": "text"},
            "'shuffle' of true": {"privacy": {"shuffle": True}},
            "'noiseScale' of \"1\"": {"privacy": {"noiseScale": "1"}},
            "'clippingRadius' of 0": {"privacy": {"clippingRadius": 0}},
            "needs an epsilon": {"privacy": {"differentialPrivacy": {}}},
            "where it stands": {"noiseScale": 1},
            "whole rounds": {"roundDuration": 2},
            "batchSize": {"batchSize": 1e12},
        }
        mock = self.serve(task_of() | {"displayInformation": {"taskTitle": "a\x1b[2J\nb\x9b"}})
        mock.tasks += [task_of(name=f"n{i}", **s) for i, s in enumerate(refusals.values())]
        self.assertRegex(self.ingot("join", mock.url), r"\nt +a\?\[2J\?b\?+ +tabular +yes\n")
        listed = self.report("join", mock.url + "/")["tasks"]
        self.assertEqual([task["supported"] for task in listed], [True] + [False] * len(refusals))
        for cause, task in zip(refusals, listed[1:]):
            self.assertIn(cause, task["reason"])
            self.fails(cause, "join", mock.url, "--task", task["id"], "--data", "none.csv")
        self.fails("no task 'x'", "join", mock.url, "--task", "x", "--data", "none.csv")
        self.assertEqual({path for path, _ in mock.requests}, {"/tasks"})


if __name__ == "__main__":
    unittest.main()
