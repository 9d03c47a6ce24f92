from benchmarks import large_toolsets
from textreact import Action, ScriptedModel
from textreact.evals.tasks.bfcl import load_task
from textreact.text.prompting.render import render_step


def test_the_splits_share_no_question_and_a_scripted_model_is_scored(shared, monkeypatch, capsys):
    task = load_task(shared / "data")
    tuning, held_out = (large_toolsets.draw_sample(task, s, 50) for s in ("tuning", "held-out"))
    assert not {q.id for q in tuning.questions} & {q.id for q in held_out.questions}
    actions = [
        Action(name, {key: values[0] for key, values in accepted.items() if values[0] != ""})
        for name, accepted in held_out.questions[0].data.expectation.calls
    ]
    correct, refusal = render_step("", actions, "call", {}), "Final Answer: No."
    model = ScriptedModel(['Action: find_tools("x")', correct, refusal, refusal, refusal])
    monkeypatch.setattr(large_toolsets, "load_model", lambda *_, **__: model)
    large_toolsets.main(
        ["--data", str(shared / "data"), "--tools", "50", "--model", "x", "--questions", "2"]
    )
    output = capsys.readouterr().out
    assert "Correct with 50 tools: 1 of 2" in output
    assert "Correct with 5 tools: 0 of 2" in output
    assert "Difference: +50 points" in output
