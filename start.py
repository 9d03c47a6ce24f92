"""Set textreact up in `.venv`, then run it: `python start.py ask ...` or `python start.py test`."""

from __future__ import annotations

import argparse
import hashlib
import os
import platform
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
CPU_INFO = Path("/proc/cpuinfo")

MODEL_COMMANDS = {"ask", "chat", "compare", "reproduce", "serve"}
COMMAND_EXTRAS = {"compare": "eval", "reproduce": "eval", "report": "eval", "serve": "serve"}
PROVIDER_EXTRAS = {
    "local": "local",
    "openai": "openai",
    "openai-completions": "openai",
    "ollama": "ollama",
}
ENGINE_PLATFORMS = {
    "Linux": ("x86_64", "aarch64"),
    "Darwin": ("x86_64", "arm64"),
    "Windows": ("AMD64",),
}


def select_extras(arguments: list[str]) -> set[str]:
    """Return the extras that `textreact ARGUMENTS` needs. Invalid arguments are left to it."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flags in ("--model", "-m"), ("--tools", "-t"):
        parser.add_argument(*flags, action="append", nargs="?", const="", default=[])
    for flag in "--mcp", "--ray-workers", "--replay", "--thread":
        parser.add_argument(flag, nargs="?")
    options, others = parser.parse_known_args(arguments)
    command = arguments[0] if arguments else ""
    if command == "test":
        return {"test"}
    if {"--help", "--list"} & set(others):
        return set()
    models = options.model
    if not (models or options.replay or options.thread):
        has_gemini_key = os.environ.get("GEMINI_API_KEY") or os.environ.get("GOOGLE_API_KEY")
        models = ["gemini" if has_gemini_key else "local"]
    extras = {
        COMMAND_EXTRAS.get(command),
        options.mcp and "mcp",
        options.ray_workers not in (None, "0") and "ray",
        "web_search" in ",".join(options.tools) and "search",
        command == "reproduce" and "alfworld" in others and "alfworld",
    }
    if command in MODEL_COMMANDS:
        extras |= {PROVIDER_EXTRAS.get(model.strip().partition(":")[0]) for model in models}
    if options.thread and not models:  # The thread may have been stored with any model.
        extras |= {"openai", "ollama", "mcp", not find_engine_problem() and "local"}
    return {extra for extra in extras if extra}


def find_engine_problem() -> str | None:
    """Return the reason why no prebuilt engine runs on this machine, or None if one does."""
    system, machine = platform.system(), platform.machine()
    if machine not in ENGINE_PLATFORMS.get(system, ()) or sys.maxsize < 2**32:
        return f"{platform.architecture()[0]} Python on {system} {machine}"
    if system == "Linux" and platform.libc_ver()[0] != "glibc":
        return "Linux without glibc"
    if machine == "x86_64" and CPU_INFO.exists() and "avx2" not in CPU_INFO.read_text().split():
        return "an x86 processor without AVX2"
    return None


def install_extras(extras: set[str]) -> None:
    """Install the checkout with `extras`, unless that was done for this pyproject.toml."""
    digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamps = [VENV / f"installed-{name}" for name in ("base", *extras)]
    if all(stamp.exists() and stamp.read_text() == digest for stamp in stamps):
        return
    suffix = f"[{','.join(sorted(extras))}]" if extras else ""
    print(f"Installing textreact{suffix} into {VENV}, once.", file=sys.stderr)
    venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    # Without --only-binary, pip would try to compile llama.cpp where no wheel matches.
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--only-binary", "xllamacpp"]
    if subprocess.call([*pip, "--editable", f".{suffix}"], cwd=ROOT, stdout=sys.stderr):
        sys.exit("The installation failed; pip gives the reason above.")
    for stamp in stamps:
        stamp.write_text(digest)


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("textreact needs Python 3.11 or newer.")
    extras = select_extras(arguments)
    if extras & {"local", "test"} and (problem := find_engine_problem()):
        sys.exit(
            f"The embedded model's engine has no build for {problem}. "
            "Use another model: --model ollama:NAME, openai:NAME or gemini:NAME."
        )
    install_extras(extras)
    if "test" in extras:
        os.chdir(ROOT)
        command = [str(PYTHON), "-m", "pytest", *arguments[1:]]
    else:
        command = [str(PYTHON), "-m", "textreact", *arguments]
    if os.name != "nt":
        os.execv(PYTHON, command)  # Signals and Ctrl-C then reach the command itself.
    return subprocess.call(command)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
