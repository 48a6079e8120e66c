"""An external study, driven through the supervisor's socket, which is quicker than the command."""

import json

from openlab import wire

SEEDS = {1: (0.90, 0.93), 2: (0.91, 0.93), 3: (0.89, 0.92)}  # Changes of 0.03, 0.02 and 0.03.


class External:
    def __init__(self, lab, name, session=None):
        self.lab, self.name, self.session = lab, name, session

    def answer(self, operation, /, **arguments):
        arguments = {key.rstrip("_"): value for key, value in arguments.items()}
        request = {"operation": operation, "arguments": arguments, "session": self.session}
        connection = wire.Connection(wire.socket_path(str(self.lab.root)))
        try:
            return connection.exchange(request)
        finally:
            connection.close()

    def ok(self, operation, /, **arguments):
        answer = self.answer(operation, **arguments)
        assert answer["ok"], answer
        return answer["data"]

    def refused(self, operation, /, **arguments):
        """The error, of a call that stored nothing."""
        before = self.ok("study verify")["head"]
        answer = self.answer(operation, **arguments)
        assert not answer["ok"] and answer["error"]["code"] != "bug", answer
        assert self.ok("study verify")["head"] == before
        return answer["error"]

    def new(self, **more):
        compared = {"baseline": "fp32", "candidate": "int8", "varies": ["precision"]}
        self.ok("study new", name=self.name, template="external", **compared, **more)
        self.spec("seed", per_run=True)
        return self

    def spec(self, key, value=None, **more):
        return self.ok("spec set", name=self.name, key=key, value=value, **more)

    def criterion(self, **rule):
        rule = {"metric": "change.acc", "at_least": 0.01, "min_n": 3, **rule}
        return self.ok("criterion add", text="It gains.", study=self.name, **rule)["criterion"]

    def file(self, name, content):
        text = content if isinstance(content, str) else json.dumps(content)
        self.lab.write(path := f"results/{self.name}/{name}", text)
        return path

    def run(self, seed, numbers=None, **more):
        fp32, int8 = numbers or SEEDS[seed]
        path = self.file(f"{seed}.json", {"fp32": {"acc": fp32}, "int8": {"acc": int8}})
        return self.ok("run add", name=self.name, from_=path, set=[f"seed={seed}"], **more)

    def established(self, **rule):
        criterion = self.criterion(**rule)
        self.ok("study seal", name=self.name)
        for seed in SEEDS:
            self.run(seed)
        return criterion

    def problems(self):
        return [each["kind"] for each in self.ok("compare", name=self.name)["integrity"]]

    def doubts(self):
        """Why the gate fails on this study."""
        answer = self.answer("status", fail_on="unestablished", study=[self.name])
        return [] if answer["ok"] else answer["error"]["failing"][0]["unestablished"]
