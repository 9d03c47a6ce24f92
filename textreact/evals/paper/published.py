"""Published scores in percent, by task, model and method.

PaLM's are from the paper's Tables 1 and 3, text-davinci-002's from the authors' repository.
"""

PUBLISHED: dict[str, dict[str, dict[str, float]]] = {
    "hotpotqa": {
        "PaLM-540B": {
            "standard": 28.7,
            "cot": 29.4,
            "cot-sc": 33.4,
            "act": 25.7,
            "react": 27.4,
            "cot-sc-react": 34.2,
            "react-cot-sc": 35.1,
        },
        "text-davinci-002": {"react": 30.4},
    },
    "fever": {
        "PaLM-540B": {
            "standard": 57.1,
            "cot": 56.3,
            "cot-sc": 60.4,
            "act": 58.9,
            "react": 60.9,
            "cot-sc-react": 64.6,
            "react-cot-sc": 62.0,
        },
        "text-davinci-002": {"react": 54.0},
    },
    "alfworld": {
        "PaLM-540B, best of 6 prompts": {"act": 45.0, "react": 71.0},
        "PaLM-540B, mean of 6 prompts": {"react": 57.0},
        "text-davinci-002": {"react": 78.4},
    },
}
