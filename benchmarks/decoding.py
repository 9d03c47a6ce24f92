"""What the decoding grammar costs, in CPU time, with the embedded model's tokenizer alone."""

from pathlib import Path
from time import process_time

from huggingface_hub import hf_hub_download
from llguidance import LLMatcher, LLTokenizer

from textreact.text.decoding import decoding_grammar
from textreact.text.types import ToolSpec

SENTENCE = "The first action is to look up the answer, as 2 sources disagree on it. "
REPLIES = [
    f'Thought: {SENTENCE * 12}\nAction: tool_1(field_1="{SENTENCE}", field_0="Oslo")',
    "Final Answer: " + f"{SENTENCE}\n" * 20,
]


def create_tool(number: int) -> ToolSpec:
    fields = {f"field_{index}": {"type": "string"} for index in range(2 + number % 5)}
    fields[f"own_{number}"] = {"type": "integer"}
    return ToolSpec(f"tool_{number}", "", {"properties": fields, "required": ["field_0"]})


def main() -> None:
    path = hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json")
    tokenizer = LLTokenizer(Path(path).read_text("utf-8"))
    decoding_grammar([], "call")  # Loads the parser's terminals, once for the process.
    print("tools  size kB  generate ms  compile ms  mask ms/token")
    for count in (2, 20, 200):
        started = process_time()
        grammar = decoding_grammar([create_tool(number) for number in range(count)], "call")
        generated = process_time()
        matcher = LLMatcher(tokenizer, grammar)
        compiled = process_time()
        replies = [tokenizer.tokenize_str(reply) for reply in REPLIES]
        for tokens in replies:
            matcher.reset()
            for token in tokens:
                matcher.compute_bitmask()
                assert matcher.consume_token(token), matcher.get_error()
        mask = (process_time() - compiled) / sum(map(len, replies))
        print(
            f"{count:5}  {len(grammar) / 1000:7.0f}  {(generated - started) * 1000:11.0f}"
            f"  {(compiled - generated) * 1000:10.0f}  {mask * 1000:13.2f}"
        )


if __name__ == "__main__":
    main()
