"""LangChain's own suites. The one that needs a real model runs only when one is named.

TEXTREACT_TEST_MODEL=local pytest tests/models/test_text_tool_standard.py
"""

import os

import pytest
from langchain_tests.integration_tests import ChatModelIntegrationTests
from langchain_tests.unit_tests import ChatModelUnitTests

from textreact import ScriptedModel, TextToolModel

MODEL = os.environ.get("TEXTREACT_TEST_MODEL")


@pytest.mark.filterwarnings("ignore:TextToolModel ignores")
class TestUnit(ChatModelUnitTests):
    chat_model_class = TextToolModel
    chat_model_params = {"model": ScriptedModel([])}


@pytest.mark.asyncio
@pytest.mark.filterwarnings("ignore:The test .* is not an async function")
class TestIntegration(ChatModelIntegrationTests):
    __test__ = bool(MODEL)
    chat_model_class = TextToolModel
    chat_model_params = {"model": MODEL, "max_tokens": 64}
    supports_model_override = False
