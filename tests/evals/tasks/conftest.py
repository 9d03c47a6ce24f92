import pytest

from textreact.evals.tasks.bfcl_data import download_wheel


@pytest.fixture(scope="session")
def bfcl_wheel():
    """The pinned wheel, from the user's cache or else from the package index."""
    try:
        return download_wheel()
    except ValueError as error:
        pytest.skip(str(error))
