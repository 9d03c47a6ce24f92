"""A response in OpenAI's Responses format."""

from collections.abc import Mapping
from itertools import count
from typing import Any

from langchain_core.messages import ToolCall

from textreact.server.errors import ApiError
from textreact.server.wire import (
    JsonObject,
    ModelReply,
    ResponseWriter,
    dump_arguments,
    format_event,
)

# For each type of call item: the field with its payload, and the prefix of that field's events.
_PAYLOADS = {
    "function_call": ("arguments", "function_call_arguments"),
    "custom_tool_call": ("input", "custom_tool_call_input"),
}
_INCOMPLETE_REASONS = {"length": "max_output_tokens", "content_filter": "content_filter"}


class ResponsesWriter(ResponseWriter):
    def __init__(
        self, model_name: str, settings: JsonObject, call_fields: Mapping[str, JsonObject]
    ) -> None:
        """`settings` are echoed. `call_fields` maps a tool's name to its item's identity."""
        super().__init__(model_name)
        self._settings, self._call_fields = settings, call_fields
        self._message_id = f"msg_{self.unique_id}"
        self._text_position = {"item_id": self._message_id, "output_index": 0, "content_index": 0}
        self._sequence_numbers = count()
        self._has_text = False

    def build_body(self, reply: ModelReply) -> JsonObject:
        reason = _INCOMPLETE_REASONS.get(reply.finish_reason)
        status = "incomplete" if reason else "completed"
        output = [self._build_message(status, [_build_text_part(reply.text)])] if reply.text else []
        output += [self._build_call(call, index) for index, call in enumerate(reply.calls)]
        details = {"reason": reason} if reason else None
        usage = _format_usage(reply)
        return self._build_response(status, output=output, incomplete_details=details, usage=usage)

    def write_start(self) -> str:
        created = self._write_event("created", response=self._build_response("in_progress"))
        return created + self.write_keep_alive()

    def write_keep_alive(self) -> str:
        """Write an event, since some clients do not count a comment as activity."""
        return self._write_event("in_progress", response=self._build_response("in_progress"))

    def write_text(self, text: str) -> str:
        events = []
        if not self._has_text:
            self._has_text = True
            item = self._build_message("in_progress", [])
            events.append(self._write_event("output_item.added", output_index=0, item=item))
            events.append(self._write_text_event("content_part.added", part=_build_text_part("")))
        events.append(self._write_text_event("output_text.delta", delta=text, logprobs=[]))
        return "".join(events)

    def write_end(self, reply: ModelReply) -> str:
        response, events = self.build_body(reply), []
        for index, item in enumerate(response["output"]):
            if item["type"] == "message":
                events += [
                    self._write_text_event("output_text.done", text=reply.text, logprobs=[]),
                    self._write_text_event("content_part.done", part=item["content"][0]),
                ]
            else:
                events += self._write_call(item, index)
            events.append(self._write_event("output_item.done", output_index=index, item=item))
        return "".join([*events, self._write_event(response["status"], response=response)])

    def write_error(self, error: ApiError) -> str:
        """Codex reads `response.error`. OpenAI's SDK raises only for a top-level `error`."""
        fields = error.to_openai()
        response = self._build_response("failed", **fields)
        return self._write_event("failed", response=response, **fields)

    def _write_call(self, item: JsonObject, index: int) -> list[str]:
        field, prefix = _PAYLOADS[item["type"]]
        position = {"item_id": item["id"], "output_index": index}
        empty_item = item | {field: "", "status": "in_progress"}
        return [
            self._write_event("output_item.added", output_index=index, item=empty_item),
            self._write_event(f"{prefix}.delta", **position, delta=item[field]),
            self._write_event(f"{prefix}.done", **position, **{field: item[field]}),
        ]

    def _write_text_event(self, kind: str, **fields: Any) -> str:
        return self._write_event(kind, **self._text_position, **fields)

    def _write_event(self, kind: str, **fields: Any) -> str:
        number = next(self._sequence_numbers)
        return format_event({"type": f"response.{kind}", "sequence_number": number, **fields})

    def _build_response(self, status: str, **fields: Any) -> JsonObject:
        return {
            "id": f"resp_{self.unique_id}",
            "object": "response",
            "created_at": self.created,
            "model": self.model_name,
            "status": status,
            "store": False,
            "output": [],
            "error": None,
            **self._settings,
            **fields,
        }

    def _build_message(self, status: str, content: list[JsonObject]) -> JsonObject:
        identity = {"id": self._message_id, "type": "message", "role": "assistant"}
        return {**identity, "status": status, "content": content}

    def _build_call(self, call: ToolCall, index: int) -> JsonObject:
        item = {"id": f"fc_{self.unique_id}{index}", "call_id": call["id"], "status": "completed"}
        item |= self._call_fields[call["name"]]
        if item["type"] == "custom_tool_call":
            return item | {"input": call["args"]["input"]}
        return item | {"arguments": dump_arguments(call)}


def _build_text_part(text: str) -> JsonObject:
    return {"type": "output_text", "text": text, "annotations": []}


def _format_usage(reply: ModelReply) -> JsonObject:
    return {
        "input_tokens": reply.input_tokens,
        "input_tokens_details": {"cached_tokens": reply.cached_tokens, "cache_write_tokens": 0},
        "output_tokens": reply.output_tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": reply.input_tokens + reply.output_tokens,
    }
