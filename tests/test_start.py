import shlex
import tomllib

import pytest

import start


@pytest.fixture
def linux(monkeypatch, tmp_path):
    monkeypatch.setattr(start.platform, "system", lambda: "Linux")
    monkeypatch.setattr(start.platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(start.platform, "libc_ver", lambda: ("glibc", "2.36"))
    monkeypatch.setattr(start, "CPU_INFO", tmp_path / "cpuinfo")
    start.CPU_INFO.write_text("flags : avx avx2")


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("", ""),
        ("ask --help", ""),
        ("unload", ""),
        ("parse -", ""),
        ("ask Hi", "local"),
        ("ask 'Is -m ollama:x good?'", "local"),
        ("ask Hi --model", ""),
        ("ask Hi -m gemini:flash", ""),
        ("ask Hi --model=openai-completions:x --mode text", "openai"),
        ("chat -m ollama:x --mcp server -t clock,web_search", "ollama mcp search"),
        ("chat --thread old", "local openai ollama mcp"),
        ("compare -m local -m openai:x --ray-workers 2", "eval local openai ray"),
        ("reproduce alfworld --replay run", "eval alfworld"),
        ("report run", "eval"),
        ("test -m server", "test"),
    ],
)
def test_only_the_needed_extras_are_selected(linux, command, expected):
    extras = start.select_extras(shlex.split(command))
    assert extras == set(expected.split())
    project = tomllib.loads((start.ROOT / "pyproject.toml").read_text())["project"]
    assert extras <= set(project["optional-dependencies"])


def test_a_gemini_key_makes_the_engine_unnecessary(monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "key")
    assert start.select_extras(["ask", "Hi"]) == set()


def test_a_processor_without_avx2_is_named(linux):
    assert start.find_engine_problem() is None
    start.CPU_INFO.write_text("flags : avx")
    with pytest.raises(SystemExit, match="no build for an x86 processor without AVX2"):
        start.main(["ask", "Hi"])


def test_a_platform_without_a_wheel_is_named(linux, monkeypatch):
    monkeypatch.setattr(start.platform, "machine", lambda: "riscv64")
    with pytest.raises(SystemExit, match="no build for .* Linux riscv64"):
        start.main(["ask", "Hi"])


def test_each_extra_is_installed_once(monkeypatch, tmp_path):
    commands = []
    monkeypatch.setattr(start, "VENV", tmp_path)
    monkeypatch.setattr(start.venv, "create", lambda *args, **kwargs: None)
    monkeypatch.setattr(start.subprocess, "call", lambda command, **_: commands.append(command))
    for extras in {"eval", "local"}, {"local"}, set(), {"ollama"}, {"ollama", "eval"}:
        start.install_extras(extras)
    assert [command[-1] for command in commands] == [".[eval,local]", ".[ollama]"]
