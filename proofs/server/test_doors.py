"""The command, hooks, the proxy and the Python package, with a server in place of a gate of their own."""

import json
import shlex
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import sayso
from team import CODE, MAIL, POLICY, SAYSO, until


def machine(team, server, token):
    """The variables of an agent's machine, which has a home of its own."""
    team.write("laptop/project/.git/HEAD", "")
    return {"SAYSO_HOME": str(team.folder / "laptop/home"), "SAYSO_SERVER": server.url, "SAYSO_TOKEN": token}


def approve_next(server, person):
    [waiting] = until(lambda: server.call("/v1/approvals", person)["approvals"])
    server.call(f"/v1/approvals/{waiting['id']}", person, {"decision": "approve"})


def test_the_command_sends_what_its_disk_shows_and_waits(team):
    server, person = team.serve(policy=POLICY), team.approver()
    there = {"folder": "laptop/project", **machine(team, server, team.token("bot"))}
    team.write("laptop/project/ship.sh", "git push -f")
    team.write("laptop/project/look.sh", "git status")
    assert "Never force-push" in team.sayso("check", "--shell", "bash ship.sh", status=1, **there)
    team.sayso("check", "--shell", "bash look.sh", **there)
    assert "gate itself" in team.sayso("check", "--shell", "touch ../home/token", status=3, **there)
    server.call(f"/v1/approvals/{team.records()[-1]['id']}", person, {"decision": "deny"})
    assert json.loads(team.sayso("scan", "-", "--json", text=json.dumps(MAIL), **there))["outcome"] == "ask"
    assert len(team.records()) == 3 and not (team.folder / "laptop/home/journal.db").exists()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(team.sayso, "check", "--wait", text=json.dumps(MAIL), **there)
        approve_next(server, person)
        assert "approved by on-call" in waiting.result()
    assert "beside it" in team.sayso("check", "--shell", "ls", "--policy", "ship.sh", status=2, **there)
    assert "401" in team.sayso("check", "--shell", "ls", status=2, **there | {"SAYSO_TOKEN": "wrong"})


def test_a_hook_leaves_the_answer_to_an_approver(team):
    server, person = team.serve(settings=CODE), team.approver()
    there = {"folder": "laptop/project", "SAYSO_HOME": machine(team, server, "")["SAYSO_HOME"]}
    team.write("laptop/home/token", team.token("bot") + "\r\n")
    team.sayso("init", "claude", "--server", server.url, **there)
    [[hook]] = json.loads((team.folder / "laptop/project/.claude/settings.json").read_text())["hooks"].values()
    assert "answering" in team.sayso("doctor", **there)

    def answer(tool):
        said = team.sayso(*shlex.split(hook["hooks"][0]["command"])[1:], text=json.dumps({"tool_name": tool}), **there)
        return json.loads(said).get("hookSpecificOutput", {}).get("permissionDecision")

    assert answer("mail") == "deny"
    approve_next(server, person)
    assert [answer("mail"), answer("mail"), answer("look")] == [None, "deny", None]
    server.process.kill()
    assert answer("look") == "deny" and "does not judge" in team.sayso("doctor", status=1, **there)


def test_the_proxy_holds_a_call_for_an_approver_and_stops_all_without_its_server(team):
    server, person = team.serve(settings=CODE), team.approver()
    env, pipes = machine(team, server, team.token("bot")), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([SAYSO, "mcp", "--", "/bin/cat"], cwd=team.folder, env=env, text=True, **pipes) as proxy:

        def call(id, tool):
            meta = {"io.modelcontextprotocol/clientCapabilities": {"elicitation": {}}}
            print(
                json.dumps({"id": id, "method": "tools/call", "params": {"name": tool, "_meta": meta}}),
                file=proxy.stdin,
                flush=True,
            )

        call(1, "mail")
        approve_next(server, person)
        assert json.loads(proxy.stdout.readline())["method"] == "tools/call"
        server.process.kill()
        call(2, "look")
        assert json.loads(proxy.stdout.readline())["result"]["isError"]
        proxy.terminate()


def test_python_cannot_approve_its_own_call(team):
    server, person = team.serve(settings=CODE), team.approver()
    gate = sayso.Gate(server=server.url, token=team.token("bot"), home=team.folder / "laptop")
    held = gate.check("mail", on_ask=lambda _: True)
    assert held.queued and not held
    approve_next(server, person)
    assert gate.wait(held, 60) and not gate.check("mail")
    with pytest.raises(sayso.Error, match="beside it"):
        sayso.Gate(markdown=POLICY, server=server.url, token="a")
    server.process.kill()
    assert gate.check("look").outcome == "block"


def test_a_lost_reply_is_asked_for_again_and_costs_nothing(team):
    server = team.serve(settings=CODE + '[[rate_limit]]\ncalls = 1\nper = "1h"')
    host, port = server.address.split(":")

    def relay(listener):
        for is_lost in (True, False):
            with listener.accept()[0] as near, socket.create_connection((host, int(port))) as far:
                request = b""
                while not request.endswith(b"}"):
                    request += near.recv(1 << 16)
                far.sendall(request.replace(b"\r\n", b"\r\nConnection: close\r\n", 1))
                reply = far.makefile("rb").read()
                near.sendall(b"" if is_lost else reply)

    with socket.create_server((host, 0)) as listener:
        threading.Thread(target=relay, args=[listener], daemon=True).start()
        gate = sayso.Gate(
            server=f"http://{host}:{listener.getsockname()[1]}", token=team.token("bot"), home=team.folder
        )
        assert gate.check("look") and len(team.records()) == 1


def test_a_tool_that_only_the_server_describes_is_held_to_the_agents_disk(team):
    settings = '[describe.zap]\naction = "write"\ndoes = "write a file"\npaths = ["receipt"]'
    server = team.serve(policy="Never write to `billing/`.", settings=settings)
    there = {"folder": "laptop/project", **machine(team, server, team.token("bot"))}
    team.write("laptop/project/billing/x", "")
    (team.folder / "laptop/project/out").symlink_to("billing")
    for path, status in [("notes/x", 0), ("out/x", 1), ("../home/token", 3)]:
        team.sayso("check", text=json.dumps({"tool": "zap", "arguments": {"receipt": path}}), status=status, **there)


def test_a_wait_outlasts_a_restart(team):
    server, person = team.serve(settings=CODE), team.approver()
    gate = sayso.Gate(server=server.url, token=team.token("bot"), home=team.folder / "laptop")
    held = gate.check("mail")
    server.process.kill()
    server.process.wait()
    assert gate.wait(held, 0).queued
    approve_next(team.serve("--listen", server.address, settings=CODE), person)
    assert gate.wait(held, 60)
