"""The official answer metrics of SQuAD and HotpotQA, which the ReAct paper also uses."""

import re
import string
from collections import Counter

_REMOVE_PUNCTUATION = str.maketrans("", "", string.punctuation)


def normalise(text: str) -> str:
    """Return `text` in lowercase, without punctuation, articles or repeated spaces."""
    text = text.lower().translate(_REMOVE_PUNCTUATION)
    return " ".join(re.sub(r"\b(a|an|the)\b", " ", text).split())


def is_exact_match(answer: str, expected: str) -> bool:
    return normalise(answer) == normalise(expected)


def compute_f1(answer: str, expected: str) -> float:
    return compute_token_f1(normalise(answer).split(), normalise(expected).split())


def compute_token_f1(tokens: list[str], expected: list[str]) -> float:
    """Return the F1 of two token lists. As in HotpotQA, yes and no get no partial credit."""
    if tokens == expected:
        return 1.0
    if {" ".join(tokens), " ".join(expected)} & {"yes", "no", "noanswer"}:
        return 0.0
    shared_count = (Counter(tokens) & Counter(expected)).total()
    return 2 * shared_count / (len(tokens) + len(expected))
