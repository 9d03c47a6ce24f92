from textreact.text.prompting.prompt import Prompt

REMINDING = "{% macro results(observations, question) %}{{ question }}!{% endmacro %}"


def test_results_macro_receives_a_short_question_only():
    prompt = Prompt([], "call", template=REMINDING)
    assert prompt.render_results(["4"], "Why?", 1) == "Why?!"
    assert prompt.render_results(["4"], "Why? " * 100, 1) == "!"


def test_system_prompt_says_that_examples_are_made_up():
    assert "first 4 questions" in Prompt([], "call", example_count=4).system
    assert "examples" not in Prompt([], "call").system


def test_macro_may_omit_its_last_parameters():
    template = "Go.{% macro results(observations) %}{{ observations[0] }}!{% endmacro %}"
    prompt = Prompt([], "call", template=template)
    assert prompt.render_results(["4"], "Why?", 1) == "Observation: 4!"
