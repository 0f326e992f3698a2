"""The agent by itself: how it starts, refuses to start, and stops."""

import signal

import pytest

from harness import AGENT, Agents, run
from harness.channels import plain_channel


def test_opens_no_port_without_a_key_or_insecure() -> None:
    refusal = run(AGENT, "--listen", "127.0.0.1:0", status=2).stderr
    assert "--key" in refusal and "--insecure" in refusal
    assert len(refusal.splitlines()) == 1


def test_refuses_a_port_that_another_agent_has(agents: Agents) -> None:
    address = agents.start().address
    assert address in run(AGENT, "--listen", address, "--insecure", status=1).stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_stops_cleanly_on_a_signal(agents: Agents, number: signal.Signals) -> None:
    agent = agents.start()
    agent.process.send_signal(number)
    assert agent.process.wait(20) == 0


def test_serves_health_and_reflection(agents: Agents) -> None:
    serving = b"\x08\x01"  # HealthCheckResponse{status: SERVING}
    list_services = b"\x3a\x00"  # ServerReflectionRequest{list_services: ""}
    with plain_channel(agents.start()) as channel:
        assert channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=20) == serving
        reflect = channel.stream_stream(
            "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
        )
        assert b".Agent" in b"".join(reflect(iter([list_services]), timeout=20))
