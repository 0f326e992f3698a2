"""What a release promised, read from its programs. Run as a module, it writes the fixtures."""

import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2

from harness.commands import BIN, LOCKSTEP, ROOT, run
from harness.service import serving

# A folder for each release.
FIXTURES = ROOT / "tests" / "e2e" / "released"
# What users' programs and stored results depend on. The agents' protocol is private.
PUBLIC_PROTOS = [
    f"proto/{name}.proto" for name in ("history", "plan", "queue", "result", "service")
]
BRIEFLY = ("--duration", "20ms")
RUNS = {
    "disk": ("disk", ".", "--size", "256k", "--block", "4k,64k", "--repeat", 2, "--local", 2),
    "meta": ("meta", ".", "--files", 5, "--tests", "create,stat"),
    "net": ("net", *BRIEFLY),
    "mem": ("mem", "--tests", "triad", "--size", "1m", "--threads", 1, *BRIEFLY),
    "failed": ("os", "--hosts", "127.0.0.1:1", "--insecure"),
}
# Each makes files that outlive their run.
KEPT_FILES = {
    "kept": ("disk", ".", "--keep", "set", "--size", "8k", "--block", "4k", "--local", 2),
    "tree": ("files", ".", "--keep", "tree", "--files", 3, "--size", "1k"),
    "named": ("disk", ".", "--file", "named", "--verifiable", "--size", "8k", "--block", "4k"),
}
SYSCALLS = ("os", "--tests", "syscall", "--case", "getuid")


def flags_of(programs: Path) -> set[str]:
    """Each command's flags, and whether they take a value: "disk --size VALUE"."""
    commands = re.findall(r"^  ([a-z]+) ", run(programs / "lockstep", "--help").stdout, re.M)
    helps = {
        name: run(programs / "lockstep", name, "--help", status=None).stdout for name in commands
    }
    helps["lockstep-agent"] = run(programs / "lockstep-agent", "--help").stdout
    return {
        f"{command} {flag}{' VALUE' if value else ''}"
        for command, text in helps.items()
        for flag, value in re.findall(r"^ +(--[a-z-]+)( [A-Z][A-Z:.-]*\b)?", text, re.M)
    }


def _fields_in(scope: str, declared: Any) -> Iterator[str]:
    for enum in declared.enum_type:
        yield from (f"{scope}.{enum.name} {value.name} {value.number}" for value in enum.value)
    for message in getattr(declared, "message_type", None) or getattr(declared, "nested_type", []):
        name = f"{scope}.{message.name}"
        for field in message.field:
            kind = field.type_name or f"type-{field.type}"
            repeated = "repeated " if field.label == field.LABEL_REPEATED else ""
            yield f"{name} {field.name} {field.number} {repeated}{kind}"
        yield from _fields_in(name, message)


def protocol_of(source: Path) -> set[str]:
    """Every public field, enum value and method, as both the wire and JSON know it."""
    with tempfile.NamedTemporaryFile() as descriptors:
        run("protoc", "-o", descriptors.name, *PUBLIC_PROTOS, cwd=source)
        files = descriptor_pb2.FileDescriptorSet.FromString(descriptors.read()).file
    return {line for file in files for line in _fields_in(file.package, file)} | {
        f"{file.package}.{service.name} {method.name} {method.input_type} {method.output_type}"
        for file in files
        for service in file.service
        for method in service.method
    }


def _store_service(state: Path) -> None:
    """With a finished, an interrupted and a queued run, a baseline, a schedule and a token."""
    with serving(state) as service:
        service.run(*SYSCALLS, *BRIEFLY, "--json", "plan.json", cwd=state.parent)
        service.run("baseline", "good", "last")
        service.run("schedule", "weekly", state.parent / "plan.json", "--when", "weekly sun 03:30")
        token = run(LOCKSTEP, "token", "reader", "--read-only", "--state", state).stdout
        (state.parent / "token").write_text(token)
        service.await_load(service.submit(*SYSCALLS, "--duration", "1h"))
        service.submit(*SYSCALLS, *BRIEFLY, "--label", "turn=queued")
        service.process.terminate()
        service.process.wait(60)


def write_fixtures(source: Path) -> None:
    """The programs are those of LOCKSTEP_BIN."""
    folder = FIXTURES / run(LOCKSTEP, "--version").stdout.split()[-1]
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(
        source / "docs/examples", folder / "plans", ignore=shutil.ignore_patterns("*.py")
    )
    (folder / "flags.txt").write_text("\n".join(sorted(flags_of(BIN))) + "\n")
    (folder / "protocol.txt").write_text("\n".join(sorted(protocol_of(source))) + "\n")
    run(LOCKSTEP, "keygen", folder / "keys")
    with tempfile.TemporaryDirectory() as name:
        stored = Path(name)
        for words in RUNS.values():
            state = {"XDG_STATE_HOME": folder / "state", "PATH": BIN}
            run("lockstep", *words, status=None, env=state, cwd=stored)
        run(LOCKSTEP, "runs", env=state)
        (stored / "files").mkdir()
        for words in KEPT_FILES.values():
            elsewhere = {"XDG_STATE_HOME": stored / "unwanted"}
            run(LOCKSTEP, *words, "--tests", "write", env=elsewhere, cwd=stored / "files")
        _store_service(stored / "service")
        # Git keeps neither modes nor the extended attributes that mark named files.
        archive = folder / "stored.tar.xz"
        run("tar", "--xattrs", "-caf", archive, "files", "service", "token", cwd=stored)


if __name__ == "__main__":
    write_fixtures(Path(sys.argv[1]))
