"""Who may use the service, and what a plan that is submitted to it may name."""

import http.client
import socket
import ssl

import pytest

from harness import LOCKSTEP, MIB, run
from harness.checks import assert_one_line_names
from harness.service import serving

BRIEF = {"family": "cpu", "options": {"tests": "flops", "duration": "20ms"}}
A_RUN = {"plan": {"tests": [BRIEF]}}


@pytest.fixture(scope="module")
def service(tmp_path_factory, keys):
    key = keys.controller.with_name("server.pem")
    with serving(
        tmp_path_factory.mktemp("service") / "state", "--local", 2, "--key", key
    ) as running:
        yield running


def test_only_a_users_key_reaches_the_service_and_it_drives_no_agent(
    service, keys, agents, tmp_path
):
    reach = ["--server", service.address]
    run(LOCKSTEP, "keygen", tmp_path / "other")
    for way in (["--insecure"], ["--key", tmp_path / "other/user.pem"]):
        assert_one_line_names(run(LOCKSTEP, "runs", *reach, *way, status=1), "cannot reach")
    assert_one_line_names(run(LOCKSTEP, "runs", *reach, "--key", keys.controller, status=2), "user")
    run(LOCKSTEP, "keygen", keys.controller.parent, "--user", "alice")
    alice = keys.controller.with_name("alice.pem")
    run_id = run(LOCKSTEP, "hosts", *reach, "--key", alice, "--detach").stdout.strip()
    assert "Submitted by alice." in service.result(run_id)["notes"]
    assert service.state_of(run_id)["run"]["owner"] == "alice"

    def is_served(port, key):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        context.set_alpn_protocols(["h2"])
        context.load_cert_chain(key)
        with socket.create_connection(("127.0.0.1", port), timeout=10) as plain:
            try:
                return bool(context.wrap_socket(plain).recv(1))
            except (ssl.SSLError, ConnectionError):
                return False

    ports = agents.start(key=keys.agent).port, int(service.address.rpartition(":")[2])
    assert [is_served(port, keys.controller) for port in ports] == [True, False]
    assert [is_served(port, alice) for port in ports] == [False, True]
    assert not is_served(ports[0], keys.controller.with_name("server.pem"))


def test_the_page_needs_a_token_which_may_be_read_only(service):
    for path in ("/", "/api/runs", "/metrics", "/assets/app.js", "/?token=wrong"):
        assert service.http(path, token="").status == service.http(path, token="0").status == 401
    assert service.http("/healthz", token="").status == 200
    token = [LOCKSTEP, "token", "viewer", "--state", service.state]
    viewer = run(*token, "--read-only").stdout.strip()
    assert b'lockstep_service_hosts{state="free"}' in service.http("/metrics", token=viewer).body
    for path in ("runs", "runs/last/cancel", "baselines", "schedules"):
        assert service.http(f"/api/{path}", A_RUN, token=viewer).status == 403
    run(*token, "--revoke")
    assert service.http("/api/runs", token=viewer).status == 401


def test_other_sites_and_foreign_names_are_refused(service):
    signed_in = service.http(f"/?token={service.token}", token="")
    assert (signed_in.status, signed_in.headers["Location"]) == (303, "/")
    cookie, *attributes = signed_in.headers["Set-Cookie"].split("; ")
    assert "HttpOnly" in attributes

    def dry_run(**headers):
        return service.http("/api/dry-run", A_RUN, token="", Cookie=cookie, **headers).status

    assert dry_run(Origin=service.origin) == 200
    assert dry_run() == 401
    assert dry_run(Origin="http://127.0.0.1:1") == dry_run(Origin="null") == 403
    assert dry_run(Origin="http://other.example", Host="other.example") == 403
    assert service.http("/api/runs", Sec_Fetch_Site="cross-site").status == 403


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ('hosts = "elsewhere.invalid"', "fleet"),
        ("local = 3", "local agents"),
        ('launch = "ssh"', "launch"),
        ('ssh-command = "true"', "ssh-command"),
        ('hostfile = "{file}"', "hostfile"),
        ('key = "{file}"', "key"),
        ('json = "{file}"', "json"),
        ('[[test]]\nfamily = "xor"\ntarget = "{file}"', "files that are there"),
        ('[[test]]\nfamily = "disk"\ntests = "read"\ntarget = "{file}"', "files that are there"),
        ('[[test]]\nfamily = "disk"\ntarget = "{link}/runs"', "own state"),
        ('[[test]]\nfamily = "disk"\ntarget = "nfs://elsewhere.invalid/x"', "outside the fleet"),
        ('[[test]]\nfamily = "disk"\ntarget = "{dir}"\nobserve = "elsewhere.invalid"', "fleet"),
        ('[[test]]\nfamily = "disk"\ntarget = "{dir}"\nremount = true', "remount"),
        ('[[test]]\nfamily = "disk"\nsize = "big"', "line 3"),
    ],
)
def test_a_plan_keeps_to_the_fleet(service, tmp_path, setting, named):
    (tmp_path / "file").write_text("mine")
    (tmp_path / "link").symlink_to(service.state)
    text = setting.format(file=tmp_path / "file", link=tmp_path / "link", dir=tmp_path)
    reply = service.http("/api/dry-run", {"plan_text": text + '\n[[test]]\nfamily = "cpu"\n'})
    assert reply.status == 400
    assert named in reply.json["error"]


def test_allow_bounds_the_targets(tmp_path, target):
    (target / "file").write_text("abcd")
    (target / "out").symlink_to(tmp_path)
    with serving(tmp_path / "state", "--allow", target, "--insecure") as service:
        assert service.run("xor", target / "file").stdout == "64636261\n"
        for outside in (tmp_path, target / "..", target / "out"):
            assert_one_line_names(service.run("disk", outside, status=2), "outside")
        assert "unverified" in service.http("/api/runs").json["runs"][0]["owner"]
        assert service.http("/api/runs", Host="other.example").status == 403


def test_requests_are_bounded_and_slow_clients_hold_up_nobody(service):
    assert service.http("/api/runs", {"plan_text": "#" * MIB}).status == 413
    assert service.http("/api/runs", Cookie="x" * 20_000).status == 431
    assert service.http("/api/runs", {"plan": 1}).status == 400
    assert service.http("/api/runs/nothing").status == 404
    slow = [socket.create_connection(("127.0.0.1", service.page_port)) for _ in range(50)]
    for connection in slow:
        connection.sendall(b"GET / HTTP/1.1\r\n")
    assert service.http("/api/fleet").status == 200
    for connection in slow:
        connection.close()


@pytest.mark.rig("with-private-network")
def test_beyond_loopback_the_page_has_tls(tmp_path):
    with serving(tmp_path / "state", "--http", "0.0.0.0:0") as service:
        assert service.link.startswith("https://")
        trusting = ssl.create_default_context(cafile=tmp_path / "state/keys/user.pem")
        trusting.verify_flags &= ~ssl.VERIFY_X509_STRICT
        connection = http.client.HTTPSConnection("localhost", service.page_port, context=trusting)
        connection.request("GET", f"/?token={service.token}")
        assert "Secure" in connection.getresponse().headers["Set-Cookie"]
        connection.close()
        with pytest.raises(ConnectionError):
            service.http("/healthz")
