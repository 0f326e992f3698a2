"""A long iolog, replayed flat out on tmpfs beside fio."""

import json
import random
from collections.abc import Iterator

from frame import Bench, Comparison, Peer, at_least, case

OPERATIONS = 10_000_000
FILE_BYTES = 64 << 20


@case("replay.iolog", needs=["fio"], needs_root=True)
def iolog(bench: Bench) -> Iterator[Comparison]:
    target, log = bench.memory_directory(), bench.directory() / "log"
    file, draw = target / "f", random.Random(1)
    file.write_bytes(bytes(FILE_BYTES))
    with log.open("w") as lines:
        lines.write(f"fio version 2 iolog\n{file} add\n{file} open\n")
        for number in range(OPERATIONS):
            offset = draw.randrange(0, FILE_BYTES, 4096)
            lines.write(f"{file} {'read' if number % 4 else 'write'} {offset} 4096\n")
        lines.write(f"{file} close\n")

    def ours() -> float:
        return bench.value("replay", log, target, "--pace", "flat-out")

    def theirs() -> float:
        flags = ("--name=log", f"--read_iolog={log}", "--replay_no_stall=1", "--output-format=json")
        [job] = json.loads(bench.run("fio", *flags).stdout)["jobs"]
        return float(job["read"]["iops"] + job["write"]["iops"])

    yield Comparison(
        "an iolog of 10 million operations, on tmpfs",
        "op/s",
        ours,
        [Peer("fio", theirs, at_least(1))],
    )
