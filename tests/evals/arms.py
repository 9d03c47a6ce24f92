"""Small experiments whose outcomes are known."""

from textreact.evals.experiment import Arm, Episode, Experiment, Question

PROVIDER_ERROR = Episode(False, status="provider_error", error="503 from the server")


def create_questions(count):
    return [
        Question(str(n), f"Question {n}?", str(n), ("even", "odd")[n % 2]) for n in range(count)
    ]


def create_arm(name, score=lambda n: True, calls=None, **settings):
    """`score(number)` returns whether a question is correct, or its whole episode."""

    def run_question(question):
        if calls is not None:
            calls.append((name, question.id))
        result = score(int(question.id))
        if isinstance(result, Episode):
            return result
        transcript = f"{name} on {question.text}"
        return Episode(result, answer=question.id, transcript=transcript, seconds=1)

    return Arm(name, run_question, settings)


def create_experiment(*arms, count=10, **options):
    return Experiment("Sums", create_questions(count), arms, **options)
