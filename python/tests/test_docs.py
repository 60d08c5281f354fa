"""The code of the manual, and the examples."""

import re
import runpy
from pathlib import Path

import models
import pytest
import scripted

ROOT = Path(__file__).parents[2]
MAIL = ("send_email", {"to": "press@example.org"})
PAGES = {
    "aisuite": lambda: {"model": "openai:scripted", "client": scripted.client(MAIL)},
    "openai-agents": lambda: {"model": models.for_openai_agents(MAIL)},
    "langchain": lambda: {"model": models.for_langchain(MAIL)},
    "pydantic-ai": lambda: {"model": models.for_pydantic_ai(MAIL)},
}


def run(page, names):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    exec(compile("\n".join(blocks), page, "exec"), {"__name__": "page", **names})


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_manual_holds(page):
    run(page, {})


@pytest.mark.parametrize("page", PAGES)
@pytest.mark.parametrize("answer", ["y", "n"])
def test_each_frameworks_page_sends_mail_only_on_a_yes(page, answer, capsys):
    run(f"docs/{page}.md", {**PAGES[page](), "input": lambda _: answer})
    assert (capsys.readouterr().out.strip().strip('"') == "sent") == (answer == "y")


@pytest.mark.parametrize(
    ("name", "typed", "expected"),
    [
        ("closure", "", "ran block"),
        ("business_hours", "", "ran block block block"),
        ("rate_limit", "", "ran ran block ran block ran"),
        ("risk_level", "", "ran block ask"),
        ("metadata_filter", "", "ran block ran"),
        ("human_approval", "y", "ran"),
        ("human_approval", "n", "block"),
        ("tool_policy", "", "ran block ran block ask ran ran"),
    ],
)
def test_the_examples_give_their_outcomes(name, typed, expected, capsys, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda: typed)
    runpy.run_path(str(ROOT / f"python/examples/{name}.py"))
    assert " ".join(re.findall(r'(?<= )ran(?=")|(?<="reason": ")\w+', capsys.readouterr().out)) == expected
