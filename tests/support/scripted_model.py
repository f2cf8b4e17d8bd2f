"""A model on loopback that answers a real coding agent from a script, in the agent's own API."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import takewhile

LAST_WORDS = "The script has ended."
STOP = object()  # the step (STOP, TEXT) ends the turn, unless the agent has been told TEXT


class ScriptedModel:
    """`scripts` maps a marker to tool calls, as (name, input) pairs. The first marker in the prompt is taken.

    A request's step is the number of tool results in it, so any number of sessions can share the server.
    """

    def __init__(self, scripts):
        self.scripts = scripts
        self.results = {}  # for each marker, the text of each tool result in its latest request
        self.prompts = {}  # for each marker, all else that its latest request said
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def next_call(self, prompt, results):
        marker = next((marker for marker in self.scripts if marker in prompt), None)
        if marker is None:
            return None
        self.prompts[marker], self.results[marker] = prompt, results
        steps = [step for step in self.scripts[marker] if step[0] is not STOP or step[1] not in prompt]
        calls = list(takewhile(lambda step: step[0] is not STOP, steps))[len(results) :]
        return (f"call_{len(results)}", *calls[0]) if calls else None


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        api = next((api for ending, api in _APIS.items() if path.endswith(ending)), None)
        if api is None:
            return self.send_error(404)
        events = api(self.server.model, json.loads(body))
        named = ((f"event: {each['type']}\n" if "type" in each else "", each) for each in events)
        data = "".join(f"{name}data: {json.dumps(each)}\n\n" for name, each in named).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        return self.wfile.write(data)

    def do_GET(self):
        self.send_error(404)

    # Agents are given this server as their proxy too, so that they reach nothing else.
    do_CONNECT = do_HEAD = do_GET

    def log_message(self, *_):
        pass


def _text(value):
    """All the strings in a piece of JSON."""
    if isinstance(value, dict):
        value = list(value.values())
    return (
        "\n".join(map(_text, value)) if isinstance(value, list) else value if isinstance(value, str) else ""
    )


def _anthropic(model, request):
    contents = [message["content"] for message in request["messages"] if message["role"] != "assistant"]
    blocks = [
        block for content in contents for block in (content if isinstance(content, list) else [{"": content}])
    ]
    results = [_text(block.get("content")) for block in blocks if block.get("type") == "tool_result"]
    prompt = _text(
        [request.get("system"), *(block for block in blocks if block.get("type") != "tool_result")]
    )
    call = model.next_call(prompt, results) if request.get("tools") else None  # else it asks for a title
    if call:
        block = {"type": "tool_use", "id": call[0], "name": call[1], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[2])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": LAST_WORDS}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{len(results)}", "type": "message", "role": "assistant", "model": request["model"]}
    return [
        {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if call else "end_turn"},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


def _responses(model, request):
    items = request["input"]
    results = [_text(item["output"]) for item in items if item.get("type", "").endswith("_call_output")]
    call = model.next_call(
        _text(
            [
                item
                for item in items
                if item.get("role") in ("user", "developer") or item.get("type") == "agent_message"
            ]
        ),
        results,
    )
    if call is None:
        item = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": LAST_WORDS}],
        }
    elif isinstance(call[2], str):
        item = {"type": "custom_tool_call", "call_id": call[0], "name": call[1], "input": call[2]}
    else:
        namespace, _, name = call[1].rpartition(".")
        item = {
            "type": "function_call",
            "call_id": call[0],
            "name": name,
            "arguments": json.dumps(call[2]),
            **({"namespace": namespace} if namespace else {}),
        }
    item |= {"id": f"item_{len(results)}", "status": "completed"}
    response = {"id": f"resp_{len(results)}"}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {**response, "output": [item], "usage": usage}},
    ]


def _gemini(model, request):
    parts = [
        part for content in request["contents"] if content["role"] == "user" for part in content["parts"]
    ]
    results = [_text(part["functionResponse"]["response"]) for part in parts if "functionResponse" in part]
    call = (
        model.next_call(_text([part.get("text") for part in parts]), results)
        if request.get("tools")
        else None
    )
    part = (
        {"functionCall": dict(zip(("id", "name", "args"), call, strict=True))}
        if call
        else {"text": LAST_WORDS}
    )
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


_APIS = {"/v1/messages": _anthropic, "/responses": _responses, ":streamGenerateContent": _gemini}
