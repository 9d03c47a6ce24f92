"""Select the provider for a model object, without importing any provider's package."""

from textreact.providers.base import ModelCapabilities as ModelCapabilities
from textreact.providers.base import Provider, unwrap_model
from textreact.providers.gemini import GeminiProvider
from textreact.providers.local import LocalModel, LocalProvider
from textreact.providers.ollama import OllamaProvider
from textreact.providers.openai import OpenAIChatProvider, OpenAICompletionsProvider

PROVIDERS: dict[tuple[str, str], type[Provider]] = {
    ("textreact", LocalModel.__name__): LocalProvider,
    ("langchain_google_genai", "ChatGoogleGenerativeAI"): GeminiProvider,
    ("langchain_openai", "BaseChatOpenAI"): OpenAIChatProvider,
    ("langchain_openai", "BaseOpenAI"): OpenAICompletionsProvider,
    ("langchain_ollama", "ChatOllama"): OllamaProvider,
    ("langchain_ollama", "OllamaLLM"): OllamaProvider,
}


def create_provider(model: object) -> Provider:
    ancestors = type(unwrap_model(model)[0]).__mro__
    names = ((cls.__module__.partition(".")[0], cls.__name__) for cls in ancestors)
    return next((PROVIDERS[name] for name in names if name in PROVIDERS), Provider)(model)


def get_capabilities(model: object) -> ModelCapabilities:
    return create_provider(model).get_capabilities()
