import pytest

from textreact.tools.loading import BUILT_IN, load_tools

SOURCE = '''
from __future__ import annotations
from dataclasses import dataclass
from sibling_module import START

@dataclass
class Counter:
    count: int = START

counter = Counter()

def add(n: int) -> int:
    """Add to the counter."""
    counter.count += n
    return counter.count

def read() -> int:
    """Read the counter."""
    return counter.count

BOTH = [add, read]
'''


@pytest.fixture
def directory(tmp_path, monkeypatch):
    (tmp_path / "math.py").write_text(SOURCE)
    (tmp_path / "sibling_module.py").write_text("START = 40")
    (tmp_path / "broken.py").write_text("1 / 0")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "unused")  # Restores sys.path afterwards.
    return tmp_path


def get_names(tools):
    return [tool.name for tool in tools]


def test_built_in_names(monkeypatch):
    monkeypatch.setenv("TEXTREACT_SEARXNG_URL", "http://127.0.0.1")  # Needs no extra.
    assert get_names(load_tools("calculator, word_count,calculator,")) == [
        "calculator",
        "word_count",
    ]
    assert set(get_names(load_tools(BUILT_IN))) == {*BUILT_IN, "wikipedia_lookup"}
    assert load_tools("") == load_tools("none") == []


def test_functions_of_one_file_share_its_state(directory):
    add, read = load_tools("math.py:add,math.py:read")
    add.invoke({"n": 2})
    assert read.invoke({}) == 42
    assert get_names(load_tools([f"{directory}/math.py:BOTH"])) == ["add", "read"]


def test_several_document_paths_make_one_tool(directory):
    (directory / "a.txt").write_text("red fox")
    (directory / "b, c.txt").write_text("grey fox")
    [search] = load_tools(["documents:a.txt", "documents:b, c.txt"])
    assert search.invoke("fox") == "a.txt: red fox\nb, c.txt: grey fox"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("calc", 'no tool "calc". Choose from: calculator'),
        ("math.py", "as in file.py:name"),
        ("math.py:sub", 'no "sub". It has: .*add, read'),
        ("math.py:START", "not a function"),
        ("gone.py:add", "no file gone.py"),
        ("broken.py:add", "broken.py failed to load: ZeroDivisionError"),
        ("documents:gone", 'no file or directory "gone"'),
        ("documents:", 'no file or directory ""'),
    ],
)
def test_bad_names_name_the_cause(directory, name, cause):
    with pytest.raises((ValueError, FileNotFoundError), match=cause):
        load_tools(name)


def test_reload_runs_the_edited_file_once_in_a_new_module(tmp_path):
    path = tmp_path / "counter.py"
    source = "items = []\ndef push(): items.append(0)\ndef count(): return len(items) + {}\n"
    path.write_text(source.format(10))
    names = f"{path}:push,{path}:count"
    push, count = load_tools(names, reload=True)
    push.invoke({})
    path.write_text(source.format(20))
    assert load_tools(names, reload=True)[1].invoke({}) == 20
    assert count.invoke({}) == 11
