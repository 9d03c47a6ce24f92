"""Pure text handling: no model, no graph, no I/O but reading grammars and templates."""
