"""Gets one answer from the model. It retries transient errors, and trims when the context window is full."""

from __future__ import annotations

from functools import partial

from kubefirm_adapters import client, wire
from kubefirm_adapters.heartbeat import Heartbeat
from kubefirm_adapters.log import STDOUT
from kubefirm_adapters.openai import chat, responses
from kubefirm_adapters.openai.conversation import REQUEST_LIMIT, Conversation, encode
from kubefirm_adapters.openai.wire_format import TRUNCATED, Answer, WireFormat, truncated
from kubefirm_adapters.results import RunFailure, model_failure

_TRIES = 4
_RETRY_SECONDS = 120  # after a longer Retry-After, the Issue waits without a pod
_TRIMS_AFTER_REFUSAL = 10
_TRIMS_AFTER_CUT_OFF = 2  # fewer, since each of these answers is paid for
_MAX_BYTES_PER_TOKEN = 8  # twice that of English prose
_UNSUPPORTED = (400, 404, 422, 500, 501)  # what servers answer to a tool_choice that they lack
_REMEDY = (
    "Shorten the Issue's description or the Agent's systemPrompt, offer fewer tools with adapter.allowedTools,"
    " or use a model with a larger context window"
)


class ModelClient:
    def __init__(self, heartbeat: Heartbeat) -> None:
        self._heartbeat, self._log = heartbeat, heartbeat.log
        info = heartbeat.model
        self.api: WireFormat = responses if info and info["wireFormat"] == "responses" else chat
        self._window = info["contextWindow"] if info else None
        self._output_cap = self._last_cap = info["maxOutputTokens"] if info else None
        self._may_force = True
        # A run stays with the provider that answers it. Another might not take its API or its encrypted reasoning.
        self._fallback = str(info.get("fallback", 0) if info else 0)

    def answer(self, conversation: Conversation, *, force_call: bool = False) -> Answer:
        """The answer may carry a failure. If there is no answer at all, this raises."""
        if conversation.fit(self._input_limit()):
            self._log.info(f"trimmed the conversation to about {conversation.tokens()} tokens")
        self._check_size(conversation)
        refusals = cut_offs = 0
        while True:
            response = self._send(conversation, force_call=force_call)
            if self.api is responses and not conversation.turns and self._chat_may_work(response):
                response = self._try_chat(conversation, first=response)
            if response.reason == wire.CONTEXT_WINDOW_EXCEEDED or response.status == 413:
                refusals += 1
                if refusals > _TRIMS_AFTER_REFUSAL or not conversation.shrink():
                    raise _too_long(conversation, f"The call got {response.status}: {response.error_message()}")
            else:
                answer = self._read(response)
                conversation.record_count(answer.input_tokens)
                if not self._filled_window(answer):
                    return answer
                cut_offs += 1
                if cut_offs > _TRIMS_AFTER_CUT_OFF or not conversation.shrink():
                    message = f"the answer was cut off because the context window was full. {_REMEDY}"
                    return answer._replace(failure=RunFailure(TRUNCATED, message))
            self._log.info(f"the context window was full; trimmed to about {conversation.tokens()} tokens")

    def _chat_may_work(self, response: client.HttpResponse) -> bool:
        """A provider's trouble hides the refusal of a fallback that has only chat."""
        in_trouble = response.status in (401, 402, 429) or response.status >= 500
        return _may_lack_responses(response) or (in_trouble and "fallbacks" in self._heartbeat.adapter)

    def _try_chat(self, conversation: Conversation, *, first: client.HttpResponse) -> client.HttpResponse:
        """A proxy may have no Responses API, and not every model of a vendor works with it."""
        self._log.info(f"trying chat, since Responses got {first.status}: {first.error_message()}")
        self.api = conversation.api = chat
        response = self._send(conversation, force_call=False)
        # If the endpoint was there, its refusal says more than that of chat, where many models take no tools.
        return first if _may_lack_responses(response) and not first.reason else response

    def _input_limit(self) -> int | None:
        if not self._window:
            return None
        # The output cap of some models is their whole window, which would leave nothing for the input.
        return self._window - min(self._output_cap or self._window // 4, self._window // 2)

    def _check_size(self, conversation: Conversation) -> None:
        """Some servers silently cut a prompt that is too long. In a close case, the server decides."""
        if conversation.size() > REQUEST_LIMIT:
            raise _too_long(conversation, f"A request may have {REQUEST_LIMIT >> 20} MiB")
        if self._window and conversation.size() > self._window * _MAX_BYTES_PER_TOKEN:
            raise _too_long(conversation, f"The window has {self._window} tokens")

    def _filled_window(self, answer: Answer) -> bool:
        """Servers give the same finish reason for a full window as for the output cap."""
        if not answer.failure or answer.failure.reason != TRUNCATED or not answer.output_tokens:
            return False
        if self._last_cap and answer.output_tokens >= self._last_cap * 0.95:
            return False
        if self._window:
            return answer.input_tokens + answer.output_tokens >= self._window * 0.95
        return bool(self._last_cap)

    def _send(self, conversation: Conversation, *, force_call: bool) -> client.HttpResponse:
        adapter = self._heartbeat.adapter
        effort = adapter.get("reasoningEffort")
        request = self.api.request(conversation.system, conversation.items(), conversation.functions, effort)
        request["model"] = adapter["model"]
        if force_call and self._may_force:
            # More servers honour "required" than the name of a function.
            response = self._post(encode({**request, "tool_choice": "required"}))
            if response.status not in _UNSUPPORTED or response.reason:
                return response
            self._may_force = False
            self._log.info(f"asking again without tool_choice, which got {response.status}: {response.error_message()}")
        return self._post(encode(request))

    def _post(self, body: bytes) -> client.HttpResponse:
        url = self._heartbeat.openai_url + self.api.PATH
        headers = {**client.bearer(self._heartbeat.token), wire.FALLBACK_HEADER: self._fallback}
        send = partial(client.post, url, body, headers)
        return client.retry(send, seconds=_RETRY_SECONDS, tries=_TRIES, delay=0.5, is_transient=_is_transient)

    def _read(self, response: client.HttpResponse) -> Answer:
        if not response.ok:
            raise model_failure(response.status, response.error_message(), reason=response.reason)
        try:
            answer = self.api.read(response.json() or {})
        except (LookupError, TypeError, AttributeError):
            message = f"the reply to {self.api.PATH} is not in that API's form: {response.error_message()}"
            raise RunFailure("BadReply", message) from None
        self._fallback = response.headers.get(wire.FALLBACK_HEADER, self._fallback)
        # The gateway may have lowered the cap, to one that the model takes or that a budget can pay for.
        self._last_cap = int(response.headers.get(wire.OUTPUT_CAP_HEADER, 0)) or self._output_cap
        if answer.text:
            self._log.write_line(answer.text, to=STDOUT)
        if self.api is responses and not answer.failure and self._stopped_at_a_limit(answer):
            return answer._replace(failure=truncated())
        return answer

    def _stopped_at_a_limit(self, answer: Answer) -> bool:
        """On Responses, llama.cpp and Ollama say "completed" of an answer that they have cut off."""
        if self._window and 0 <= self._window - answer.input_tokens - answer.output_tokens <= 1:
            return True
        return answer.output_tokens == self._last_cap


def _may_lack_responses(response: client.HttpResponse) -> bool:
    return response.status in (400, 404) and response.reason in (None, wire.ENDPOINT_NOT_FOUND)


def _is_transient(response: client.HttpResponse) -> bool:
    if response.reason in (wire.CONTEXT_WINDOW_EXCEEDED, wire.OUT_OF_CREDIT):  # whatever the status
        return False
    by_status = response.status in (408, 409, 429) or response.status >= 500
    return {"true": True, "false": False}.get(response.headers.get("x-should-retry", ""), by_status)


def _too_long(conversation: Conversation, detail: str) -> RunFailure:
    message = (
        f"the prompt does not fit the model's context window: after trimming, it has an estimated"
        f" {conversation.tokens()} tokens, with the brief and {len(conversation.functions)} tools. {_REMEDY}. {detail}"
    )
    return RunFailure(wire.CONTEXT_WINDOW_EXCEEDED, message, permanent=True)
