"""The Lark grammars, shipped as the package `textreact.grammars`."""
