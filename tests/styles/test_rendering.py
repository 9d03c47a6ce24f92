from langchain_core.messages import AIMessage, HumanMessage

from textreact.messages import REPAIR
from textreact.styles.rendering import HistoryRenderer


def test_incremental_rendering_equals_full_rendering():
    def create_renderer():
        return HistoryRenderer(lambda group, question, number: [group.head], "", []).render

    unread = AIMessage("Hm", response_metadata={"textreact": {"error": "no-action"}})
    repaired = [unread, HumanMessage("Again", name=REPAIR), AIMessage("One")]
    history = [HumanMessage("First?", id="1"), *repaired, HumanMessage("Second?"), AIMessage("Two")]
    history += [HumanMessage("Third?"), *repaired, HumanMessage("Fourth?")]
    for stride in range(1, 6):
        growing = create_renderer()
        for count in range(1, len(history) + 1, stride):
            assert growing(history[:count]) == create_renderer()(history[:count])
    assert "Again" not in str(growing(history))
