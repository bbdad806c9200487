"""Networks that fail, and servers that misbehave."""

import math
import signal
import struct
import unittest

from disco import REPLY, Federation, frame, initial_payload, payload_of, values_of
from joining import ROWS, START, JoinTest, model_of, predict, samples, step, task_of
from message_pack import pack

SHAPES = [[2, 1], [1]]
OTHERS = [0.5, 0.25, -1.0]


def meddling(number, action):
    """The action takes the place of the server's work on the upload of that number, from 1."""

    class Meddled(Federation):
        def take(self, peer, message):
            (action if len(self.sent()) == number else Federation.take)(self, peer, message)

    return Meddled


class Network(JoinTest):
    def test_nothing_is_sent_until_there_are_enough(self):
        mock = self.serve(least=2)
        self.fails("2 s of waiting for more participants", *self.words(mock, "--timeout", 2))
        self.assertEqual(mock.federation.sent(), [])

    def test_a_late_joiner_starts_from_the_common_weights(self):
        mock = self.serve()
        mock.federation.round, mock.federation.payload = 7, payload_of(SHAPES, OTHERS)
        self.assertEqual([r["round"] for r in self.report(*self.words(mock))["rounds"]], [7, 8, 9])
        self.assert_near(self.uploads(mock)[0], step(OTHERS, ROWS))

    def test_a_stale_client_catches_up(self):
        def go_on_without(federation, peer, message):
            federation.round, federation.payload = 1, payload_of(SHAPES, OTHERS)
            Federation.take(federation, peer, message)

        mock = self.serve(kind=meddling(1, go_on_without))
        self.report(*self.words(mock, "-o", "out"))
        self.assertEqual(mock.federation.round, 3)
        self.assert_near(self.saved(), step(step(OTHERS, ROWS), ROWS))

    def test_a_hung_round_is_freed_by_the_same_bytes(self):
        hangs = meddling(1, lambda federation, peer, _: federation.owed.append(peer))
        mock = self.serve(task_of(privacy={"noiseScale": 0.1}), kind=hangs)
        self.report(*self.words(mock, "--timeout", 10, "-o", "out"))
        sent = mock.federation.sent()
        self.assertEqual(sent[0], sent[1])
        self.assertEqual(len({message["payload"] for message in sent}), 3)
        # The second answer to the first round is not taken for the second's.
        self.assertEqual(self.saved(), self.uploads(mock)[-1])

    def test_a_round_that_never_ends_is_given_up(self):
        mock = self.serve()
        mock.federation.open(lambda message: None)
        self.fails("waiting for the round's other", *self.words(mock, "--timeout", 2))

    def test_a_dropped_connection_is_made_again(self):
        def drop(_, peer, message):
            mock.failures.append(502)
            peer.drop()

        mock = self.serve(kind=meddling(2, drop))
        report = self.report(*self.words(mock, "-o", "out"))
        self.assertEqual([r["outcome"] for r in report["rounds"]], ["mean"] * 3)
        self.assert_near(self.saved(), step(step(step(START, ROWS), ROWS), ROWS))

    def test_a_restart_loses_no_model(self):
        def restart(_, peer, message):
            mock.model = model_of(OTHERS)
            mock.federation = Federation(initial_payload(mock.model), dialect=dialect)
            peer.drop()

        for dialect in "AC":
            mock = self.serve(kind=meddling(2, restart), dialect=dialect)
            rounds = self.report(*self.words(mock, "-o", dialect))["rounds"]
            self.assertEqual([r["outcome"] for r in rounds], ["mean", "restarted", "mean"])
            self.assert_near(self.saved(f"{dialect}/before-restart-1"), step(START, ROWS))
            self.assert_near(self.saved(dialect), step(OTHERS, ROWS))

    def test_a_task_that_changes_is_left(self):
        def weaken(_, peer, message):
            mock.tasks = [task_of()]
            peer.drop()

        mock = self.serve(task_of(privacy={"noiseScale": 0.1}), kind=meddling(1, weaken))
        self.fails("settings have changed", *self.words(mock))
        self.assertEqual(len(mock.federation.sent()), 1)

    def test_a_server_that_stays_down_is_given_up(self):
        def fail(_, peer, message):
            mock.failures += [503] * 100
            peer.drop()

        mock = self.serve(kind=meddling(2, fail))
        self.fails("the server to come back", *self.words(mock, "--timeout", 2, "-o", "out"))
        self.assert_near(self.saved(), step(START, ROWS))

    def test_an_interrupt_loses_nothing(self):
        mock = self.serve(kind=meddling(3, lambda *_: None))
        client = self.start(*self.words(mock, "-o", "out"))
        mock.wait_for(lambda: len(mock.federation.sent()) == 3)
        client.send_signal(signal.SIGINT)
        client.wait()
        self.assert_near(self.saved(), step(step(START, ROWS), ROWS))

    def test_fragments_and_pings_are_understood(self):
        mock = self.serve()
        mock.framed = lambda data: frame(data[:5], 2) + frame(b"hi", 0x89) + frame(data[5:], 0x80)
        self.report(*self.words(mock, "--rounds", 1, "-o", "out"))
        self.assert_near(self.saved(), step(START, ROWS))
        self.assertEqual(mock.pongs[0], b"hi")

    def test_twenty_clients_do_better_together(self):
        width, count = 16, 20
        shares = [samples(4 + k % 5, width, seed=k) for k in range(count)]
        task, model = task_of(width, epochs=20, roundDuration=2), model_of([0.0] * (width + 1))
        held = {}

        class Pausing(Federation):
            """It stalls in rounds 3 and 6, until the test has killed some clients."""

            def take(self, peer, message):
                if message["round"] in (3, 6) and not held.get(message["round"]):
                    return
                super().take(peer, message)

        mock = self.serve(task, model, Pausing, least=count)
        federation = mock.federation
        tables = [self.table(share, f"{k}.csv") for k, share in enumerate(shares)]

        def start(k, rounds):
            flags = ["--rounds", rounds, "--timeout", 30, "-o", f"out{k}"]
            return self.start(*self.words(mock, *flags, data=tables[k]))

        clients = [start(k, 10) for k in range(count)]
        for number, victims in ((3, (0, 1, 2)), (6, (2, 7, 19))):
            mock.wait_for(lambda: federation.round == number)
            for k in victims:
                clients[k].kill()
            mock.wait_for(lambda: len(federation.sockets) == count - len(victims))
            held[number] = True
            for k in victims:
                clients[k] = start(k, 10 - number)
        self.assertEqual([client.wait(200) for client in clients], [0] * count)
        self.assertEqual(federation.round, 10)
        common, test = values_of(federation.payload), samples(500, width, seed=99)

        def accuracy(weights):
            return sum((predict(weights, row) > 0.5) == row[-1] for row in test) / len(test)

        for k, share in enumerate(shares):
            self.assertEqual(self.saved(f"out{k}"), common)
            alone = [0.0] * (width + 1)
            for _ in range(20):
                alone = step(alone, share)
            self.assertGreater(accuracy(common), accuracy(alone) + 0.05)


class Distrust(JoinTest):
    def test_bad_replies_are_refused_and_the_last_model_stays(self):
        def reply(payload, number=2):
            return frame(pack({"type": 7 + REPLY, "payload": payload, "round": number}))

        for cause, data in (
            ("not finite", reply(payload_of(SHAPES, [1, math.nan, 1]))),
            ("has sent 1 tensors", reply(payload_of([[3]], START))),
            ("tensor 0 is not float32", reply(payload_of([[1, 2], [1]], START))),
            ("no valid round", reply(payload_of(SHAPES, START), -1)),
            ("lacks its weights", reply(None)),
            ("protocol is not supported", reply([1, 2, 3])),
            ("past the limit of 1,000,000 values", frame(b"\xdd\xff\xff\xff\xff")),
            ("nested too deeply", frame(b"\x91" * 1000 + b"\0")),
            ("past the limit of 65,", struct.pack(">BBQ", 0x82, 127, 1 << 40) + b"x"),
            ("not those of binary", frame(b"text", 0x81)),
            ("participant: go?[2J", frame(pack({"type": "CrashClient", "reason": "go\x1b[2J"}))),
        ):
            mock = self.serve(kind=meddling(2, lambda _, peer, message: peer.write(data)))
            self.fails(cause, *self.words(mock, "-o", "out"))
            self.assert_near(self.saved(), step(START, ROWS))

    def test_the_model_is_checked_as_a_file_is(self):
        mock = self.serve()
        for cause, mock.model in (
            ("activation", model_of(activation="\x1b[2J")),
            ("its kernel must be", model_of(units=2)),
            ("'Lion' is not supported", model_of(optimizer={"class_name": "Lion", "config": {}})),
            ("columns make 2 values", model_of([0.0] * 4)),
            ("no MessagePack", model_of()[:-9]),
            ("no TF.js layers model", pack([1, {}])),
        ):
            self.fails(cause, *self.words(mock))
        self.assertEqual(mock.federation.heard, [])

    def test_answers_are_limited_and_lead_nowhere_else(self):
        mock = self.serve(task_of(padding="x" * (9 << 20)))
        self.fails("past the limit of 8,388,608 bytes", "join", mock.url)
        mock.failures.append(302)
        self.fails("no redirection is followed", "join", mock.url)
        self.assertEqual({path for path, _ in mock.requests}, {"/tasks"})
        self.fails("no user or query", "join", mock.url.replace("//", "//me:secret@"))
        self.fails("address is not understood", "join", mock.url.replace("http", "ftp"))

    def test_certificates_are_verified(self):
        subject = ["-subj", "/CN=mock", "-addext", "subjectAltName=IP:127.0.0.1"]
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key"]
        self.call("openssl", "req", "-x509", *subject, *key, "-out", "ca")
        both = "".join((self.folder / name).read_text() for name in ("key", "ca"))
        mock = self.serve(keys=self.write("both", both))
        self.fails("cannot verify the server", *self.words(mock))
        other_name = mock.url.replace("127.0.0.1", "localhost")
        self.fails("cannot verify the server", "join", other_name, "--ca-file", "ca")
        self.assertEqual(mock.requests, [])
        self.report(*self.words(mock, "--ca-file", "ca", "--rounds", 1, "-o", "out"))
        self.assert_near(self.saved(), step(START, ROWS))


if __name__ == "__main__":
    unittest.main()
