"""The text style as a LangChain chat model."""
