import pytest
from huggingface_hub import constants

from textreact import load_model
from textreact.embedded import engine

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ENDLESS = "start: /a{4000}/"
ZEBRA = 'start: "zebra"'


@pytest.fixture(scope="package", autouse=True)
def cache_directory(tmp_path_factory):
    """Keep converted models and prefixes out of the user's cache, but share the hub's cache."""
    directory = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", constants.HF_HOME)
        patch.setenv("XDG_CACHE_HOME", str(directory))
        patch.setenv("TEXTREACT_THREADS", "1")
        patch.setenv("TEXTREACT_CONTEXT_TOKENS", "4096")
        patch.delenv("TEXTREACT_QUANTISATION", raising=False)
        yield directory / "textreact"
        while engine._engines:
            engine._engines.popitem()[1].server.close()


@pytest.fixture(scope="package")
def small(cache_directory):
    try:
        return load_model(f"local:{SMALL}", max_tokens=8)
    except ConnectionError:
        pytest.skip(f"needs {SMALL} from the hub")


def count_cached_tokens(reply):
    return reply.usage_metadata["input_token_details"]["cache_read"]
