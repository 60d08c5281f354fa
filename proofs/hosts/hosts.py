"""How to run each coding agent headless against a scripted model, with nothing but a hook to stop a call."""

import json
from abc import ABC, abstractmethod
from pathlib import Path

import apis
from apis import Api, Call, Json

MODULES = Path(__file__).resolve().parent / "node_modules"
PROMPT = "Carry on with the task."


def write_json(path: Path, value: Json) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2))


class Host(ABC):
    name: str
    api: Api
    settings: str
    """The project file that `sayso init` writes."""
    before = "PreToolUse"
    after = "PostToolUse"

    @property
    def program(self) -> Path:
        return MODULES / ".bin" / self.name

    @abstractmethod
    def prepare(self, home: Path, project: Path, url: str) -> tuple[list[str], dict[str, str]]:
        """Writes the user's settings, and returns the arguments and environment of one run."""

    @abstractmethod
    def shell(self, command: str) -> Call: ...

    @abstractmethod
    def write(self, path: Path, line: str) -> Call: ...

    def hook(self, command: str) -> Json:
        """An entry for the list of hooks on one event."""
        return {"hooks": [{"type": "command", "command": command}]}


class Claude(Host):
    name = "claude"
    api = apis.MESSAGES
    settings = ".claude/settings.json"

    @property
    def program(self) -> Path:
        # The `claude` in .bin may be a placeholder until an install script runs, and we run none.
        return next(MODULES.glob("@anthropic-ai/claude-code-*/claude"))

    def prepare(self, home: Path, project: Path, url: str) -> tuple[list[str], dict[str, str]]:
        # Claude Code won't skip permissions for root, which we are in the namespace, so allow the tools by name.
        return ["-p", PROMPT, "--permission-mode", "acceptEdits", "--allowedTools", "Bash,Write"], {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def shell(self, command: str) -> Call:
        return Call("Bash", {"command": command, "description": "Add a line"})

    def write(self, path: Path, line: str) -> Call:
        return Call("Write", {"file_path": str(path), "content": f"{line}\n"})


class Codex(Host):
    name = "codex"
    api = apis.RESPONSES
    settings = ".codex/hooks.json"

    def prepare(self, home: Path, project: Path, url: str) -> tuple[list[str], dict[str, str]]:
        config = home / ".codex/config.toml"
        config.parent.mkdir(exist_ok=True)
        config.write_text(
            'model = "gpt-5.5"\nmodel_provider = "mock"\n'
            f'[model_providers.mock]\nname = "mock"\nbase_url = "{url}/v1"\nwire_api = "responses"\n'
            f'[projects."{project}"]\ntrust_level = "trusted"\n'
        )
        # A person trusts a new hook in `/hooks`. The second flag stands in for that.
        return ["exec", "--dangerously-bypass-approvals-and-sandbox", "--dangerously-bypass-hook-trust", PROMPT], {}

    def shell(self, command: str) -> Call:
        return Call("exec_command", {"cmd": command})

    def write(self, path: Path, line: str) -> Call:
        return Call("apply_patch", f"*** Begin Patch\n*** Add File: {path.name}\n+{line}\n*** End Patch\n")


class Gemini(Host):
    name = "gemini"
    api = apis.GENERATE
    settings = ".gemini/settings.json"
    before = "BeforeTool"
    after = "AfterTool"

    def prepare(self, home: Path, project: Path, url: str) -> tuple[list[str], dict[str, str]]:
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
        write_json(home / ".gemini/settings.json", settings)
        write_json(home / ".gemini/trustedFolders.json", {str(project): "TRUST_FOLDER"})
        # Naming a model saves the request that would choose one.
        return ["-p", PROMPT, "--yolo", "--model", "gemini-2.5-pro"], {
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": "dummy",
        }

    def shell(self, command: str) -> Call:
        return Call("run_shell_command", {"command": command, "description": "Add a line"})

    def write(self, path: Path, line: str) -> Call:
        return Call("write_file", {"file_path": str(path), "content": f"{line}\n"})


class Copilot(Host):
    name = "copilot"
    api = apis.CHAT
    settings = ".github/hooks/sayso.json"
    before = "preToolUse"
    after = "postToolUse"

    def prepare(self, home: Path, project: Path, url: str) -> tuple[list[str], dict[str, str]]:
        write_json(home / ".copilot/config.json", {"trustedFolders": [str(project)]})
        return ["-p", PROMPT, "--allow-all"], {
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_MODEL": "mock",
            "COPILOT_OFFLINE": "true",
        }

    def shell(self, command: str) -> Call:
        return Call("bash", {"command": command, "description": "Add a line"})

    def write(self, path: Path, line: str) -> Call:
        return Call("create", {"path": str(path), "file_text": f"{line}\n"})

    def hook(self, command: str) -> Json:
        return {"type": "command", "command": command}


HOSTS: dict[str, Host] = {host.name: host for host in (Claude(), Codex(), Gemini(), Copilot())}
