#!/usr/bin/python3
"""usage: submit.py ADDRESS USER.pem DIR     Runs a disk test on a service; prints its figures."""

import re
import sys
from pathlib import Path

import grpc
from proto import plan_pb2, service_pb2, service_pb2_grpc  # type: ignore[attr-defined]

address, key_file, target = sys.argv[1:]
key, certificate, authority = re.findall(
    rb"-----BEGIN.+?-----END.+?\n", Path(key_file).read_bytes(), re.DOTALL
)
channel = grpc.secure_channel(
    address,
    grpc.ssl_channel_credentials(authority, key, certificate),
    [("grpc.ssl_target_name_override", "lockstep-server"), ("grpc.enable_http_proxy", 0)],
)
runs = service_pb2_grpc.RunsStub(channel)

test = plan_pb2.TestSpec(family="disk", targets=[target], options={"size": "8m"})
plan = plan_pb2.PlanSpec(tests=[test])
run = runs.Submit(service_pb2.Submission(plan=plan, labels={"from": "python"}))
for state in runs.Watch(service_pb2.WatchRequest(name=run.id)):
    print(state.run.status, state.live.label, file=sys.stderr)
for figure in runs.Get(service_pb2.RunName(name=run.id)).results:
    print(figure.test, figure.value, figure.unit)
sys.exit(state.run.exit_status)
