"""The server's language models, through OpenAI's own client, against the commands."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openai
import pytest
import tokenizers

import support
import tiny_llama
from offered_models import (
    CHAT,
    COMPLETE,
    EMBED,
    GREEDY,
    HELLO,
    QUIETLY,
    client_of,
    refused,
    start,
    write_all,
)
from serve_support import ask, refusal

pytestmark = QUIETLY


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_all(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="module")
def server(folder):
    with start(folder, "llama plain picky t5 bert whisper") as running:
        yield running


@pytest.fixture
def client(server):
    with client_of(server) as opened:
        yield opened


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ([], {"temperature": 0}),
        (["--temperature", 1, "--seed", 5], {"seed": 5}),
        (["--temperature", 1.5, "--top-p", 0.8], {"temperature": 1.5, "top_p": 0.8, "seed": 0}),
        (
            ["--top-k", 4, "--repetition-penalty", 2],
            {"seed": 0, "extra_body": {"top_k": 4, "repetition_penalty": 2}},
        ),
    ],
)
def test_chat_gives_what_the_command_does(client, folder, flags, settings):
    expected = support.linnet_json(
        "chat", folder / "llama", "--system", "Be brief", "-p", "Où\nça?", "--max-new", 40, *flags
    )
    parts = [{"type": "text", "text": text} for text in ("Où", "ça?")]
    messages = [{"role": "developer", "content": "Be brief"}, {"role": "user", "content": parts}]
    request = {"model": "llama", "messages": messages, "max_completion_tokens": 40, **settings}
    counts = len(expected["prompt_tokens"]), len(expected["tokens"])
    reason = "length" if expected["end"] == "max_new" else "stop"

    whole = client.chat.completions.create(**request)
    openai.types.chat.ChatCompletion.model_validate(whole.to_dict())
    with client.chat.completions.stream(
        **request, stream_options={"include_usage": True}
    ) as events:
        chunks = [event.chunk for event in events if event.type == "chunk"]
        streamed = events.current_completion_snapshot
    for reply in (whole, streamed):
        (choice,) = reply.choices
        assert (choice.message.role, choice.message.content) == ("assistant", expected["text"])
        assert choice.finish_reason == reason
        assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == counts
        assert reply.usage.total_tokens == sum(counts)
    assert len(chunks) > 4
    assert chunks[-1].choices == []
    for chunk in chunks:
        assert (
            openai.types.chat.ChatCompletionChunk.model_validate(chunk.to_dict()).id == streamed.id
        )


def test_without_a_seed_replies_differ(client):
    replies = (client.completions.create(model="llama", prompt="Hi") for _ in range(3))
    assert len({reply.choices[0].text for reply in replies}) > 1


@pytest.mark.parametrize(("model", "command"), [("plain", "generate"), ("t5", "seq2seq")])
def test_completions_give_what_the_command_does(client, folder, model, command):
    one, two = (
        support.linnet_json(command, folder / model, "-p", prompt, "--max-new", 16)
        for prompt in ("One", "Two")
    )
    request = {"model": model, "temperature": 0}
    for prompt in ("One", one["prompt_tokens"]):
        reply = client.completions.create(**request, prompt=prompt)
        assert (
            openai.types.Completion.model_validate(reply.to_dict()).choices[0].text == one["text"]
        )
    both = client.completions.create(**request, prompt=["One", "Two"], echo=True)
    assert [choice.text for choice in both.choices] == ["One" + one["text"], "Two" + two["text"]]
    assert both.usage.completion_tokens == len(one["tokens"] + two["tokens"])
    texts = ["", ""]
    prompts = [one["prompt_tokens"], two["prompt_tokens"]]
    for chunk in client.completions.create(**request, prompt=prompts, stream=True):
        texts[chunk.choices[0].index] += chunk.choices[0].text
    assert texts == [one["text"], two["text"]]


def test_a_stop_string_ends_the_text(client):
    request = {"model": "llama", "prompt": "Hi", "max_tokens": 300, "seed": 1, "temperature": 2}
    request["extra_body"] = {"ignore_eos": True}
    text = client.completions.create(**request).choices[0].text
    stop = next(pair for at in range(20, 200) if (pair := text[at : at + 2]).isalnum())
    chunks = [*client.completions.create(**request, stop=["never", stop], stream=True)]
    assert "".join(chunk.choices[0].text for chunk in chunks) == text[: text.index(stop)]
    assert chunks[-1].choices[0].finish_reason == "stop"
    assert client.completions.create(**request, stop=stop).choices[0].text == text.split(stop)[0]


def test_a_stream_ends_as_clients_expect(server):
    reply = ask(server, "POST", CHAT, {"messages": HELLO, "stream": True, **GREEDY})
    assert reply.headers["Content-Type"] == "text/event-stream"
    assert reply.data.endswith(b'"finish_reason": "length"}]}\n\ndata: [DONE]\n\n')


@pytest.mark.parametrize(("kept", "reuses"), [(2, True), (0, False)])
def test_conversations_that_take_turns_keep_their_contexts(folder, kept, reuses):
    with start(folder, "llama", "--kept-contexts", kept) as server, client_of(server) as client:
        histories = [[{"role": "user", "content": text * 30}] for text in "ab"]
        reply = client.chat.completions.create
        firsts = [reply(model="llama", messages=history, **GREEDY) for history in histories]
        for history, first in zip(histories, firsts, strict=True):
            answer = first.choices[0].message
            second = reply(model="llama", messages=[*history, answer, *HELLO], **GREEDY)
            cached = second.usage.prompt_tokens_details.cached_tokens
            assert cached >= first.usage.prompt_tokens if reuses else cached == 0
            typed = f"{history[0]['content']}\nHello"
            printed = support.linnet(
                "chat", folder / "llama", "--max-new", 12, "--json", stdin=typed
            )
            expected = json.loads(printed.stdout.split("\n")[1])["text"]
            assert second.choices[0].message.content == expected
        metrics = server.metrics()
        assert (metrics["linnet_reused_tokens_total"] > 0) == reuses
        assert metrics["linnet_completion_tokens_total"] == 4 * 12
        assert metrics["linnet_first_token_seconds_count"] == 4


def test_requests_at_once_get_their_own_answers(client):
    def complete(index):
        return client.completions.create(model="llama", prompt=f"{index} apples", **GREEDY).choices

    with ThreadPoolExecutor(6) as threads:
        assert [*threads.map(complete, range(24))] == [*map(complete, range(24))]


def test_a_prompt_fills_the_context_or_is_refused(client):
    request = {"model": "llama", "max_tokens": -1, "extra_body": {"ignore_eos": True}}
    reply = client.completions.create(**request, prompt="a" * (tiny_llama.CONTEXT - 3))
    assert (reply.choices[0].finish_reason, reply.usage.completion_tokens) == ("length", 3)
    error = refused(client.completions.create, **request, prompt="a" * 400, stream=True)
    assert (error.status_code, error.code) == (400, "context_length_exceeded")
    assert "has 401 tokens, but the model's context holds 400" in error.message


def test_fields_that_ask_for_nothing_are_taken(client):
    idle = {"n": 1, "tools": [], "tool_choice": "auto", "logprobs": False, "logit_bias": {}}
    idle |= {"frequency_penalty": 0, "presence_penalty": 0.0, "user": "me", "stop": None}
    idle |= {"response_format": {"type": "text"}, "modalities": ["text"], "store": False}
    unused = {"tools": [{"type": "function"}], "tool_choice": "none", "store": True}
    unused["extra_body"] = {"chat_id": "a", "keep_alive": "5m", "typical_p": 1, "min_p": 0}
    unused["messages"] = [HELLO[0] | {"id": 7, "name": "Zoë", "opts": {"visible": True}}]
    request = {"model": "llama", "messages": HELLO, **GREEDY}
    plain, *fussy = (
        client.chat.completions.create(**request | more).choices for more in ({}, idle, unused)
    )
    assert fussy == [plain, plain]


def test_several_choices_are_those_of_the_next_seeds(client):
    request = {"model": "llama", "messages": HELLO, "max_tokens": 9}
    singles = [client.chat.completions.create(**request, seed=seed) for seed in (4, 5, 6)]
    whole = client.chat.completions.create(**request, seed=4, n=3)
    with client.chat.completions.stream(**request, seed=4, n=3) as events:
        events.until_done()
        streamed = events.current_completion_snapshot
    for reply in (whole, streamed):
        assert [(one.index, one.message.role, one.message.content) for one in reply.choices] == [
            (index, "assistant", one.choices[0].message.content)
            for index, one in enumerate(singles)
        ]
    assert whole.usage.prompt_tokens == singles[0].usage.prompt_tokens
    assert whole.usage.completion_tokens == sum(one.usage.completion_tokens for one in singles)


def test_penalties_and_biases_follow_the_formula_of_openai(folder):
    """With a head of zeros, the logits are the biases less the penalties."""
    tensors = tiny_llama.weights()
    tensors["lm_head.weight"][:] = 0
    tokenizer = tokenizers.Tokenizer.from_file(
        str(tiny_llama.write(folder / "flat", tensors) / "tokenizer.json")
    )
    biases, counts, expected = np.array([20, 19.13, 17.71]), np.zeros(3), ""
    for _ in range(16):
        best = np.argmax(biases - 0.3 * counts - 1.1 * (counts > 0))
        counts[best] += 1
        expected += "abc"[best]

    with start(folder, "flat") as server:

        def complete(**fields):
            reply = ask(server, "POST", COMPLETE, {"temperature": 0, **fields})
            return reply.json["choices"][0]["text"]

        by_id = dict(zip(map(tokenizer.token_to_id, "abc"), biases, strict=True))
        penalties = {"frequency_penalty": 0.3, "presence_penalty": 1.1}
        assert complete(prompt="aaa", logit_bias=by_id, **penalties) == expected
        # A prompt of ids may end within a character, which the text then begins with.
        for character in "é船🚢":
            *prompt, last = tokenizer.encode(character).ids
            assert complete(prompt=prompt, logit_bias={last: 9}, max_tokens=1) == character


@pytest.mark.parametrize(
    ("path", "fields", "code", "param"),
    [
        (CHAT, {"n": 65}, "invalid_value", "n"),
        (COMPLETE, {"n": 33, "prompt": ["a", "b"]}, "invalid_value", "prompt"),
        (COMPLETE, {"best_of": 2}, "unsupported_parameter", "best_of"),
        (CHAT, {"min_p": 0.1}, "unsupported_parameter", "min_p"),
        (CHAT, {"add_generation_prompt": False}, "unsupported_parameter", "add_generation_prompt"),
        (CHAT, {"maxTokens": 3}, "unsupported_parameter", "maxTokens"),
        *(
            (CHAT, {"logit_bias": bad}, "invalid_value", "logit_bias")
            for bad in ({"258": 1}, {"-1": 1}, {"a": 1}, {"": 1}, {"1": 101}, [1])
        ),
        (CHAT, {"tools": [{"type": "function"}]}, "unsupported_parameter", "tools"),
        (CHAT, {"logprobs": True}, "unsupported_parameter", "logprobs"),
        (CHAT, {"presence_penalty": 3}, "invalid_value", "presence_penalty"),
        (
            CHAT,
            {"response_format": {"type": "json_object"}},
            "unsupported_parameter",
            "response_format",
        ),
        (CHAT, {"max_token": 3}, "unsupported_parameter", "max_token"),
        (
            CHAT,
            {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]},
            "unsupported_value",
            "messages",
        ),
        (CHAT, {"messages": [{"role": "tool", "content": "4"}]}, "unsupported_value", "messages"),
        (
            CHAT,
            {"messages": [{"role": "assistant", "tool_calls": [{}]}]},
            "unsupported_parameter",
            "tool_calls",
        ),
        *(
            (CHAT, {"messages": bad}, "invalid_value", "messages")
            for bad in (None, [], "Hi", [3], [{"role": "user"}])
        ),
        (CHAT, {"temperature": 3}, "invalid_value", "temperature"),
        (CHAT, {"max_tokens": 0}, "invalid_value", "max_tokens"),
        (CHAT, {"stop": ["a"] * 17}, "invalid_value", "stop"),
        (CHAT, {"stream": "yes"}, "invalid_value", "stream"),
        (CHAT, {"stream_options": 1}, "invalid_value", "include_usage"),
        (COMPLETE, {"logprobs": 0}, "unsupported_parameter", "logprobs"),
        (COMPLETE, {"suffix": "end"}, "unsupported_parameter", "suffix"),
        *(
            (COMPLETE, {"prompt": bad}, "invalid_value", "prompt")
            for bad in (None, [], [[]], [258], [-1], [1, "a"], ["a"] * 65)
        ),
        (EMBED, {"dimensions": 33}, "invalid_value", "dimensions"),
        (EMBED, {"encoding_format": "hex"}, "unsupported_format", "encoding_format"),
        *(
            (EMBED, {"input": bad}, "invalid_value", "input")
            for bad in (None, [], [258], ["a"] * 2049)
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused(server, path, fields, code, param):
    good = {CHAT: {"messages": HELLO}, COMPLETE: {"prompt": "Hi"}, EMBED: {"input": "Hi"}}[path]
    reply = ask(server, "POST", path, good | fields)
    assert (*refusal(reply), reply.json["error"]["param"]) == (400, code, param)


def test_a_template_refuses_without_naming_its_folder(client, folder):
    error = refused(client.chat.completions.create, model="picky", messages=HELLO * 2)
    assert error.status_code == 400
    assert "roles must alternate" in error.message
    assert folder.name not in error.message


def test_deep_json_does_no_harm(server):
    body = '{"prompt": "Hi", "tools": ' + "[" * 140_000 + "]" * 140_000 + "}"
    assert refusal(ask(server, "POST", COMPLETE, body)) == (400, "unsupported_parameter")
