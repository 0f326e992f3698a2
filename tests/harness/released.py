"""What a release promised, read from its programs. Run as a module, it writes the fixtures."""

import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2

from harness.commands import ROOT, run

FIXTURES = ROOT / "tests" / "e2e" / "released"
BRIEFLY = ("--duration", "20ms")
RUNS = {
    "disk": ("disk", ".", "--size", "256k", "--block", "4k,64k", "--repeat", 2, "--local", 2),
    "meta": ("meta", ".", "--files", 5, "--tests", "create,stat"),
    "net": ("net", *BRIEFLY),
    "mem": ("mem", "--tests", "triad", "--size", "1m", "--threads", 1, *BRIEFLY),
    "failed": ("os", "--hosts", "127.0.0.1:1", "--insecure"),
}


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
    """Every field, enum value and method, as both the wire and JSON know it."""
    protos = sorted(path.relative_to(source) for path in source.glob("proto/*.proto"))
    with tempfile.NamedTemporaryFile() as descriptors:
        run("protoc", "-o", descriptors.name, *protos, cwd=source)
        files = descriptor_pb2.FileDescriptorSet.FromString(descriptors.read()).file
    return {line for file in files for line in _fields_in(file.package, file)} | {
        f"{file.package}.{service.name} {method.name} {method.input_type} {method.output_type}"
        for file in files
        for service in file.service
        for method in service.method
    }


def write_fixtures(source: Path) -> None:
    programs = source / "build" / "bin"
    shutil.rmtree(FIXTURES, ignore_errors=True)
    shutil.copytree(source / "docs" / "examples", FIXTURES / "plans")
    (FIXTURES / "flags.txt").write_text("\n".join(sorted(flags_of(programs))) + "\n")
    (FIXTURES / "protocol.txt").write_text("\n".join(sorted(protocol_of(source))) + "\n")
    run(programs / "lockstep", "keygen", FIXTURES / "keys")
    with tempfile.TemporaryDirectory() as target:
        for words in RUNS.values():
            state = {"XDG_STATE_HOME": FIXTURES / "state", "PATH": programs}
            run("lockstep", *words, status=None, env=state, cwd=Path(target))


if __name__ == "__main__":
    write_fixtures(Path(sys.argv[1]))
