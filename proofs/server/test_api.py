import contextlib
import hashlib
import hmac
import json
import resource
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import openapi_spec_validator
import pytest

from team import CODE, DOCUMENT, MAIL, POLICY, until

PUSH = {"tool": "shell", "arguments": {"command": "git push -f"}}
LIMIT = '[[rate_limit]]\ncalls = 2\nper = "1h"\nby = "agent"\n'


@pytest.mark.usefixtures("either_store")
def test_every_operation_does_as_the_document_says(team):
    server, agent, person = team.serve(policy=POLICY), team.token("bot"), team.approver()
    openapi_spec_validator.validate(server.call("/openapi.json"))
    assert server.call("/healthz") and server.call("/v1/me", agent)["name"] == "bot"
    asked, blocked = server.check(agent, MAIL), server.check(agent, PUSH)
    assert (asked["outcome"], blocked["rule"]["text"]) == ("ask", "Never force-push.")
    assert [own["id"] for own in server.call("/v1/approvals", person)["approvals"]] == [asked["id"]]
    assert [server.call(f"/v1/approvals/{own['id']}", agent)["state"] for own in (asked, blocked)] == [
        "waiting",
        "overridable",
    ]
    review = server.call(f"/v1/approvals/{asked['id']}", person, {"decision": "approve", "note": "agreed"})["review"]
    assert (review["by"], review["note"]) == ("on-call", "agreed")
    assert [server.check(agent, MAIL)["outcome"] for _ in range(2)] == ["allow", "ask"]
    server.call(f"/v1/approvals/{asked['id']}", person, {"decision": "approve"}, 409)

    def found(query):
        return [own["outcome"] for own in server.call(f"/v1/journal?{query}", person)["records"]]

    assert found("") == ["ask", "allow", "block", "ask"] and found(f"before={blocked['id']}") == ["ask"]
    assert found("q=FORCE&agent=bot&since=2020-01-01T00:00:00.000Z") == ["block"] and found("tool=send_*&limit=1") == [
        "ask"
    ]
    server.call(f"/v1/journal/{blocked['id']}/label", person, {"label": "block"})
    assert server.call(f"/v1/journal/{blocked['id']}", person)["label"] == "block"
    summary = server.call("/v1/summary?step=100years", person)
    assert [[own[key] for key in ("allow", "ask", "block")] for own in summary["periods"]] == [[1, 2, 1]]
    assert summary["rules"] == [{"rule": "Ask before sending email.", "asks": 2}] and not summary["partial"]

    assert [own["name"] for own in server.call("/v1/policies", person)["policies"]] == ["default"]
    assert server.call("/v1/policies/default", person)["reading"]["files"][0]["text"] == POLICY
    assert server.call("/v1/policies/default/try", person, PUSH)["verdict"]["outcome"] == "block"
    preview = server.call("/v1/policies/default/preview", person, {"markdown": "Never force-push. Never send email."})
    assert [(own["was"], own["outcome"]) for own in preview["changes"]] == [("ask", "block")] * 2 and preview[
        "replayed"
    ] == 3
    assert len(found("")) == 4 and server.metric('decisions_total{policy="default",outcome="ask"}') == 2
    assert server.operations == {own["operationId"] for route in DOCUMENT["paths"].values() for own in route.values()}


def test_each_route_wants_its_role(team):
    server, tokens = team.serve(settings=CODE), {"agent": team.token("bot"), "approver": team.approver()}
    for route, methods in DOCUMENT["paths"].items():
        for method, operation in methods.items():
            roles = {own["token"][0] for own in operation["security"]}
            path, body = route.format(id="1", name="default"), {} if method == "post" else None
            for token, status in (
                [(None, 401), ("sayso_0", 401), *((tokens[own], 403) for own in tokens.keys() - roles)] if roles else []
            ):
                server.call(path, token, body, status)
    team.sayso("token", "revoke", "bot")
    server.call("/v1/me", tokens["agent"], status=401)
    assert "revoked" in team.sayso("token", "list")
    assert not any(
        token.encode() in file.read_bytes() for token in tokens.values() for file in (team.folder / "state").iterdir()
    )


def test_an_agent_is_who_its_token_says(team):
    team.write("named/strict.toml", 'model = "none"\ntools.deny = ["*"]')
    server = team.serve("--policies", "named", settings=CODE + LIMIT)
    one, other, strict, lost = (
        team.token("one"),
        team.token("other"),
        team.token("s", "strict"),
        team.token("l", "gone"),
    )
    server.call(f"/v1/approvals/{server.check(one, 'mail')['id']}", other, status=404)
    claims = [{"tool": "look", "policy": "default", "context": {"agent": name}} for name in "abc"]
    assert [server.check(one, own)["outcome"] for own in claims] == ["allow", "allow", "block"]
    assert [server.check(token, claims[0])["outcome"] for token in (other, strict)] == ["allow", "block"]
    server.check(lost, "look", status=503)


def test_a_retry_spends_nothing(team):
    server, agent = team.serve(settings=CODE + LIMIT), team.token("bot")
    first = server.check(agent, "look", Idempotency_Key="a")
    assert all(server.check(agent, "look", Idempotency_Key="a") == first for _ in range(3))
    server.check(agent, "other", Idempotency_Key="a", status=409)
    assert [server.check(agent, "look")["outcome"] for _ in range(2)] == ["allow", "block"]


def test_the_server_opens_no_path_of_an_agents(team):
    team.write("work/ship.sh", "echo marmoset")
    server, agent = team.serve(policy=POLICY), team.token("bot")
    call = {"tool": "shell", "arguments": {"command": "bash ship.sh"}, "context": {"cwd": str(team.folder / "work")}}
    assert server.check(agent, call)["reason"].startswith("in doubt") and "marmoset" not in team.sayso("log", "--json")


def test_an_edit_counts_and_a_broken_one_does_not(team):
    team.write("named/support.md", POLICY)
    server, agent, person = team.serve("--policies", "named"), team.token("bot", "support"), team.approver()

    def error():
        return server.call("/v1/policies/support", person)["policy"]["error"] or ""

    team.write("named/support.md", "Never send email.")
    until(lambda: server.check(agent, MAIL)["outcome"] == "block")
    for damage, cause in [
        (lambda: team.write("named/support.md", ""), "empty"),
        ((team.folder / "named/support.md").unlink, "gone"),
    ]:
        damage()
        until(lambda cause=cause: cause in error())
        assert server.check(agent, MAIL)["outcome"] == "block" and server.metric("broken_policies") == 1
    assert any(own["level"] == "ERROR" and own["policy"] == "support" for own in server.events())
    team.write("named/support.md", POLICY)
    team.write("named/new.toml", CODE)
    until(lambda: not error() and server.send("/v1/policies/new", person)[0].status == 200)
    assert server.check(agent, MAIL)["outcome"] == "ask"
    team.write("named/new.toml", "[")
    assert "new.toml:1" in team.sayso("serve", "--listen", "127.0.0.1:0", "--policies", "named", status=2)


def test_bad_requests_get_no_verdict(team):
    server, agent, person = team.serve(settings=CODE), team.token("bot"), team.approver()
    for body in ["", "[]", "{", b"\xff", '{"tool": "a", "tool": "b"}', "[" * 9999, {"tool": "a", "mode": "allow"}]:
        server.call("/v1/check", agent, body, 400)
    server.call("/v1/check", agent, "", 413, Content_Length=str(9 << 20))
    for body in [{}, {"decision": "yes"}, {"decision": "deny", "for": "1h"}, {"decision": "deny", "note": "a" * 2001}]:
        server.call(f"/v1/approvals/{server.check(agent, 'mail')['id']}", person, body, 400)
    server.call("/v1/journal?outcome=maybe", person, status=400)
    server.call("/v1/approvals/none", person, {"decision": "deny"}, 404)


def test_other_sites_are_kept_out(team):
    server, person = team.serve("--public-url", "https://sayso.example.com", settings=CODE), team.approver()
    for headers, status in [
        ({"Host": "sayso.example.com", "Origin": "https://sayso.example.com"}, 200),
        ({"Origin": server.url}, 200),
        ({"Host": "rebound.example.org"}, 403),
        ({"Origin": "https://other.example.org"}, 403),
        ({"Origin": "null"}, 403),
    ]:
        server.call("/v1/approvals", person, status=status, **headers)
    policy = server.send("/")[0].headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy


def hang(server, token, request):
    """Opens a request and leaves it so."""
    host, port = server.address.split(":")
    own = socket.create_connection((host, int(port)))
    own.sendall(f"{request}\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\r\n".encode())
    return own


def test_overload_is_refused_and_passes(team):
    server, [one, two, three] = team.serve(settings=CODE), [team.token(name) for name in "abc"]
    waiting = f"/v1/approvals/{server.check(one, 'mail')['id']}?wait=60"
    held = [hang(server, one, f"GET {waiting} HTTP/1.1") for _ in range(256)]
    until(lambda: server.metric("waiters") == 256)
    server.call(waiting, one, status=429)
    for token, count, other, status in [(one, 128, one, 429), (two, 256, three, 503)]:
        held += [hang(server, token, "POST /v1/check HTTP/1.1\r\nContent-Length: 9") for _ in range(128)]
        until(lambda count=count: server.metric("checks_under_way") == count)
        server.check(other, "look", status=status)
    for own in held:
        own.close()
    until(lambda: server.metric("checks_under_way") == server.metric("waiters") == 0)
    assert server.check(one, "look")["outcome"] == "allow"


def test_stopping_answers_those_who_wait(team):
    server, agent = team.serve(settings=CODE), team.token("bot")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(server.call, f"/v1/approvals/{server.check(agent, 'mail')['id']}?wait=60", agent)
        until(lambda: server.metric("waiters"))
        server.process.send_signal(signal.SIGTERM)
        assert (waiting.result()["state"], server.process.wait(30)) == ("waiting", 0)


def test_a_new_ask_is_announced_once_signed_and_inert(team):
    heard, release = [], threading.Event()

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            release.wait()
            self.send_response(500 if len(heard) == 1 else 200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        team.env["SAYSO_WEBHOOK_SECRET"] = "sesame"
        server, agent = (
            team.serve("--webhook", f"http://127.0.0.1:{receiver.server_port}", settings=CODE),
            team.token("bot"),
        )
        call = {"tool": "mail", "arguments": {"text": "<!channel> <https://example.org|a>\u202e", "password": "wombat"}}
        first = server.check(agent, call)
        until(lambda: heard)
        assert [server.check(agent, own)["outcome"] for own in (call, "look", "drop")] == ["ask", "allow", "block"]
        release.set()
        until(lambda: server.metric('webhooks_total{result="sent"}'))
        receiver.shutdown()
    [_, (headers, body)] = heard
    signed = hmac.new(b"sesame", f"{headers['X-Sayso-Timestamp']}.".encode() + body, hashlib.sha256).hexdigest()
    assert headers["X-Sayso-Signature"] == f"sha256={signed}"
    message = json.loads(body)
    assert f"{server.url}/#queue/{first['id']}" in message["text"]
    shown = message["blocks"][1]["text"]
    assert shown["type"] == "plain_text" and "&lt;!channel&gt;" in shown["text"] and r"\u{202e}" in shown["text"]
    assert b"wombat" not in body and b"<!" not in body


def test_no_edit_beside_a_policy_weakens_it_in_silence(team):
    team.write("named/lists.toml", CODE)
    server, person = team.serve("--policies", "named", settings=CODE), team.approver()
    team.write("named/default.toml", 'model = "none"')
    team.write("named/lists.toml", "")
    until(lambda: all(own["error"] for own in server.call("/v1/policies", person)["policies"]))
    assert {server.check(team.token("bot", policy), "drop")["outcome"] for policy in (None, "lists")} == {"block"}


@pytest.mark.usefixtures("either_store")
def test_an_answer_is_for_one_policy_and_is_not_undone_by_accident(team):
    team.write("named/other.toml", CODE)
    server, person, agent = team.serve("--policies", "named", settings=CODE), team.approver(), team.token("bot")
    first = f"/v1/approvals/{server.check(agent, 'mail')['id']}"
    server.call(first, person, {"decision": "deny"})
    assert "denied by on-call" in server.call(first, person, {"decision": "approve"}, 409)["error"]
    server.call(first, person, {"decision": "approve", "overrule": True})
    assert [server.check(own, "mail")["outcome"] for own in (team.token("bot", "other"), agent)] == ["ask", "allow"]
    server.call(f"/v1/approvals/{server.check(agent, 'mail')['id']}", person, {"decision": "deny"})
    assert server.call(first, agent)["state"] == "closed"


def test_large_bodies_do_not_crowd_out_small_ones(team):
    server, one, other = team.serve(settings=CODE), team.token("one"), team.token("other")
    held = [hang(server, one, "POST /v1/check HTTP/1.1\r\nTransfer-Encoding: chunked") for _ in range(20)]
    until(lambda: server.metric("checks_under_way") == len(held))
    assert server.check(other, {"tool": "look", "arguments": {"text": "a" * 200_000}})["outcome"] == "allow"


def test_a_policy_that_lost_its_markdown_does_not_start_as_the_starter(team):
    team.write("named/support.toml", 'deadline = "9s"')
    assert "support.md is missing" in team.sayso("serve", "--listen", "127.0.0.1:0", "--policies", "named", status=2)


def test_a_key_is_for_one_policy(team):
    team.write("named/strict.toml", 'model = "none"\n[tools]\ndeny = ["*"]')
    server = team.serve("--policies", "named", settings=CODE)
    verdicts = [server.check(team.token("bot", own), "look", Idempotency_Key="7") for own in (None, "strict")]
    assert [own["outcome"] for own in verdicts] == ["allow", "block"]


def test_a_bare_calls_folder_may_be_inside_its_project(team):
    server, agent = team.serve(policy="Never write to `billing/`."), team.token("bot")
    for folder, outcome in [("/srv/shop/billing", "block"), ("/srv/shop/web", "allow")]:
        call = {"tool": "write_file", "arguments": {"path": "a.py", "content": "a"}, "context": {"cwd": folder}}
        assert server.check(agent, call)["outcome"] == outcome


@pytest.mark.usefixtures("either_store")
def test_a_denial_ends_a_grant_and_is_not_undone_through_a_later_try(team):
    server, agent, person = team.serve(policy=POLICY), team.token("bot"), team.approver()
    first = f"/v1/approvals/{server.check(agent, MAIL)['id']}"
    server.call(first, person, {"decision": "approve", "for": "1h"})
    server.call(first, person, {"decision": "deny"})
    assert server.check(agent, MAIL | {"arguments": {"to": "news@example.org"}})["outcome"] == "ask"
    server.call(f"/v1/approvals/{server.check(agent, MAIL)['id']}", person, {"decision": "approve"}, 409)


def test_connections_past_the_bound_are_refused(team):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if most != resource.RLIM_INFINITY and most < 8192:
        pytest.skip("this machine allows too few open files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (8192, most))
    server = team.serve(settings=CODE)
    host, port = server.address.split(":")

    def status(connection):
        with contextlib.suppress(ConnectionError):
            connection.sendall(b"GET /page/icon.svg HTTP/1.1\r\nHost: localhost\r\n\r\n")
        return connection.recv(1 << 16).split()[1]

    with contextlib.ExitStack() as held:
        statuses = [status(held.enter_context(socket.create_connection((host, int(port))))) for _ in range(4097)]
    assert statuses == [b"200"] * 4096 + [b"503"]
    until(lambda: server.send("/healthz")[0].status == 200)
