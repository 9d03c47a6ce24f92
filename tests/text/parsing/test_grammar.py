from lark import Token

from textreact.text.parsing import grammar


def test_parser_is_cached_and_a_corrupt_cache_is_rebuilt(tmp_path, monkeypatch):
    monkeypatch.setattr(grammar, "user_cache_path", lambda name: tmp_path)
    load_parser = grammar._load_parser.__wrapped__
    rules = load_parser().rules
    [cache_path] = (tmp_path / "grammars").iterdir()
    cache_path.write_bytes(cache_path.read_bytes()[:1000])
    assert load_parser().rules == rules
    modified = cache_path.stat().st_mtime_ns
    assert cache_path.stat().st_size > 1000
    assert load_parser().rules == rules
    assert cache_path.stat().st_mtime_ns == modified


def test_parser_accepts_every_terminal_that_the_lexer_tries():
    """LALR may offer a terminal and then reject it, if two contexts share a rule."""
    pending, visited = [grammar._load_parser().parse_interactive(start="reply")], set()
    for parser in pending:
        for name in filter(str.isupper, parser.choices().keys() - {"$END"}):
            successor = parser.copy(deepcopy_values=False)
            successor.feed_token(Token(name, ""))
            if (context := tuple(successor.parser_state.state_stack[-4:])) not in visited:
                visited.add(context)
                pending.append(successor)
    assert len(visited) > 100
