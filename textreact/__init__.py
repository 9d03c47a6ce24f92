"""The classic, text-parsing ReAct agent."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from textreact.agent.agent import Agent as Agent
    from textreact.agent.locks import ThreadBusyError as ThreadBusyError
    from textreact.agent.results import Event as Event
    from textreact.agent.results import Run as Run
    from textreact.agent.results import Step as Step
    from textreact.agent.results import Usage as Usage
    from textreact.evals.comparison import compare as compare
    from textreact.evals.paper.reproduction import reproduce as reproduce
    from textreact.evals.scenario import Scenario as Scenario
    from textreact.evals.scenario import ScenarioResult as ScenarioResult
    from textreact.providers.local import LocalModel as LocalModel
    from textreact.providers.registry import load_model as load_model
    from textreact.providers.scripted import ScriptedModel as ScriptedModel
    from textreact.text.parsing.parser import parse as parse
    from textreact.text.prompting.examples import Example as Example
    from textreact.text.prompting.examples import ExampleStep as ExampleStep
    from textreact.text.types import Action as Action
    from textreact.text_tool_model.model import TextToolModel as TextToolModel
    from textreact.tools.annotations import annotate_tool as annotate_tool
    from textreact.tools.execution import Finish as Finish

# Imported on first use: LangGraph takes a second to load, and `--help` and `parse` need none of it.
_MODULES = {
    "Action": "textreact.text.types",
    "Agent": "textreact.agent.agent",
    "Event": "textreact.agent.results",
    "Example": "textreact.text.prompting.examples",
    "ExampleStep": "textreact.text.prompting.examples",
    "Finish": "textreact.tools.execution",
    "LocalModel": "textreact.providers.local",
    "Run": "textreact.agent.results",
    "Scenario": "textreact.evals.scenario",
    "ScenarioResult": "textreact.evals.scenario",
    "ScriptedModel": "textreact.providers.scripted",
    "Step": "textreact.agent.results",
    "TextToolModel": "textreact.text_tool_model.model",
    "ThreadBusyError": "textreact.agent.locks",
    "Usage": "textreact.agent.results",
    "annotate_tool": "textreact.tools.annotations",
    "compare": "textreact.evals.comparison",
    "load_model": "textreact.providers.registry",
    "parse": "textreact.text.parsing.parser",
    "reproduce": "textreact.evals.paper.reproduction",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'textreact' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
