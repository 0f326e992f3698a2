"""gRPC channels to an agent, for what the controller would never send."""

from pathlib import Path

import grpc

from harness.agents import Agent

NO_PROXY = [("grpc.enable_http_proxy", 0)]


def plain_channel(agent: Agent) -> grpc.Channel:
    return grpc.insecure_channel(agent.address, NO_PROXY)


def _pem_parts(file: Path) -> list[bytes]:
    """The private key, the certificate and the authority."""
    return [b"-----BEGIN" + part for part in file.read_bytes().split(b"-----BEGIN")[1:]]


def secure_channel(agent: Agent, trusted: Path, shown: Path | None) -> grpc.Channel:
    """It trusts the authority of one key file, and shows the certificate of another."""
    identity = _pem_parts(shown)[:2] if shown else []
    credentials = grpc.ssl_channel_credentials(_pem_parts(trusted)[2], *identity)
    options = [*NO_PROXY, ("grpc.ssl_target_name_override", "lockstep-agent")]
    return grpc.secure_channel(agent.address, credentials, options)
