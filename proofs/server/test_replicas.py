"""Two replicas on one PostgreSQL."""

import http.client
import itertools
import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

from team import CODE, until


def replicas(team, limit):
    """They start together on an empty database, each with its own copy of the settings."""
    for name in "ab":
        team.write(f"{name}/rules.toml", f'{CODE}[[rate_limit]]\ntool = "look"\ncalls = {limit}\nper = "1h"')
    return [own.ready() for own in [team.start("--config", "rules.toml", folder=name) for name in "ab"]]


def test_a_limit_of_100_allows_exactly_100(team, postgres):
    servers, agent = replicas(team, 100), team.token("bot")
    with ThreadPoolExecutor(16) as pool:
        outcomes = list(pool.map(lambda n: servers[n % 2].check(agent, "look")["outcome"], range(300)))
    assert (outcomes.count("allow"), outcomes.count("block")) == (100, 200)
    team.sayso("log", "verify")


def test_an_approval_on_one_wakes_a_waiter_on_the_other_and_is_spent_once(team, postgres):
    (one, other), agent, person = replicas(team, 1), team.token("bot"), team.approver()
    path = f"/v1/approvals/{one.check(agent, 'mail')['id']}"
    with ThreadPoolExecutor(8) as pool:
        waiting = pool.submit(one.call, f"{path}?wait=60", agent)
        until(lambda: one.metric("waiters"))
        other.call(path, person, {"decision": "approve"})
        assert waiting.result()["state"] == "approved"
        outcomes = list(pool.map(lambda own: own.check(agent, "mail")["outcome"], [one, other] * 4))
    assert outcomes.count("allow") == 1


def test_nothing_acknowledged_is_lost_when_a_replica_or_the_database_dies(team, postgres):
    servers, agent = replicas(team, 10**6), team.token("bot")
    acknowledged, failures, stop = [], [], threading.Event()

    def load(worker):
        """Tries each call until it has a verdict, on either replica, under one key."""
        for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            key = f"{worker}-{number}"
            for turn in itertools.count(worker):
                try:
                    response, text = servers[turn % 2].send(
                        "/v1/check", agent, {"tool": "look", "id": key}, Idempotency_Key=key
                    )
                except (OSError, http.client.HTTPException):
                    failures.append("cut")
                else:
                    if response.status == 200:
                        acknowledged.append((turn % 2, json.loads(text)))
                        break
                    failures.append(response.status)
                if stop.wait(0.02) and turn > 1000:
                    return

    def both_work():
        start = len(acknowledged)
        until(lambda: all(sum(own == replica for own, _ in acknowledged[start:]) > 50 for replica in (0, 1)))

    with ThreadPoolExecutor(8) as pool:
        workers = [pool.submit(load, worker) for worker in range(8)]
        try:
            both_work()
            servers[0].process.kill()
            until(lambda: "cut" in failures)
            servers[0] = team.start("--config", "rules.toml", folder="a").ready()
            both_work()
            postgres("crash")
            until(lambda: 503 in failures)
            servers[1].call("/healthz", status=503)
            postgres("start")
            both_work()
        finally:
            stop.set()
        for worker in workers:
            worker.result()
    recorded = {own["id"]: own["outcome"] for own in team.records()}
    assert recorded == {verdict["id"]: "allow" for _, verdict in acknowledged} and set(failures) == {"cut", 503}
    team.sayso("log", "verify")


def test_the_command_moves_a_servers_journal(team, postgres):
    url = team.env.pop("SAYSO_DATABASE")
    server, agent, person = team.serve(settings=CODE), team.token("bot"), team.approver()
    held = server.check(agent, "mail")
    server.process.terminate()
    server.process.wait()
    team.sayso("log", "move", "--to", url)
    assert team.sayso("log", "verify", "--database", url) == team.sayso("log", "verify")
    server = team.serve("--database", url, settings=CODE)
    server.call(f"/v1/approvals/{held['id']}", person, {"decision": "approve"})
    assert server.check(agent, "mail")["outcome"] == "allow"
    assert "sesame" not in team.sayso("log", "--database", url.replace("sayso@", "nobody:sesame@"), status=2)


def psql(team, sql):
    subprocess.run(["psql", team.env["SAYSO_DATABASE"], "--no-psqlrc", "--quiet", "--command", sql], check=True)


def test_a_replica_that_cannot_record_is_not_healthy(team, postgres):
    server = team.serve(settings=CODE)
    for change, status in [("+ 1", 503), ("- 1", 200)]:
        psql(team, f"UPDATE sayso SET format = format {change}")
        until(lambda status=status: server.send("/healthz")[0].status == status)


def test_a_database_that_cannot_hold_every_call_is_refused(team, postgres):
    psql(team, "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    url = team.env["SAYSO_DATABASE"].removesuffix("postgres") + "latin"
    assert "UTF8" in team.sayso("log", "--database", url, status=2)
