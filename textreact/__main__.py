from textreact.cli import app

app(prog_name="textreact")
