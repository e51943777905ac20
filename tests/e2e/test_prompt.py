"""`linnet prompt` against Jinja2."""

import json
import random
import re
from pathlib import Path

import jinja2
import pytest
from huggingface_hub import hf_hub_download

from jinja_cases import EXPRESSIONS, FAULTS, STATEMENTS, UNSUPPORTED, VARIABLES
from jinja_reference import render as reference
from support import linnet, linnet_json

TEMPLATES = sorted((Path(__file__).parent / "templates").glob("*.jinja"))
HELLO = [{"role": "user", "content": "Hello"}]

STOP = {
    "type": "object",
    "properties": {"town": {"type": "string"}, "Nights": {"type": "integer", "default": 1}},
    "required": ["town"],
}
TRIP = {
    "type": "object",
    "properties": {
        "stops": {"type": "array", "items": STOP},
        "by": {"type": "string", "enum": ["train", "vélo"]},
        "budget": {"type": "number", "default": 99.5},
    },
}
TOOLS = [
    {
        "type": "function",
        "function": {"name": "plan", "description": 'plans a "trip"\n<now>', "parameters": TRIP},
    }
]
CALL = {
    "id": "call_0001",
    "function": {"name": "plan", "arguments": {"stops": [{"town": "L'Aquila"}], "budget": 1e3}},
}
CHAT = [
    {"role": "system", "content": " Answer in 日本語.\n"},
    {"role": "user", "content": "Is {{ 6 * 7 }} or {% raw %} {# read #} as {0} %s? 😀\r\n"},
    {"role": "assistant", "content": "<think>\nIt is not.\n</think>\n\nNo."},
    {"role": "user", "content": "Good."},
]
WITH_CALLS = [
    *CHAT[1:3],
    {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "Go there."}]},
    {"role": "assistant", "content": "<think>Twice.</think>", "tool_calls": [CALL, CALL]},
    {"role": "tool", "content": '{"km": 12}'},
    {"role": "tool", "content": "closed"},
]
CONVERSATIONS = [
    {"messages": HELLO, "enable_thinking": False},
    {"messages": CHAT, "add_generation_prompt": False},
    {"messages": WITH_CALLS, "tools": TOOLS},
]


def write_json(path, value):
    path.write_text(json.dumps(value))
    return path


@pytest.fixture
def model(tmp_path):
    write_json(tmp_path / "tokenizer_config.json", {})
    return tmp_path


def prompt(model, source, variables, status=0):
    (model / "chat_template.jinja").write_bytes(source.encode())
    return linnet("prompt", model, stdin=json.dumps(variables), status=status)


@pytest.mark.parametrize("template", TEMPLATES, ids=lambda path: path.stem)
def test_templates_match_jinja(model, template):
    source = template.read_text()
    tokens = {"bos_token": "<s>", "eos_token": "</s>"}
    write_json(model / "tokenizer_config.json", tokens)
    for variables in CONVERSATIONS:
        assert prompt(model, source, variables).stdout == reference(source, tokens | variables)


def test_a_model_on_the_hub():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    config = json.loads(Path(hf_hub_download(name, "tokenizer_config.json")).read_text())
    for messages in (HELLO, CHAT):
        expected = reference(config["chat_template"], {"messages": messages})
        assert linnet_json("prompt", name, stdin=json.dumps(messages)) == {"prompt": expected}


@pytest.mark.filterwarnings("ignore:invalid escape sequence")  # one case has that on purpose
def test_expressions_match_jinja(model):
    variables = VARIABLES | {"messages": HELLO}
    separator = "\n====\n"
    source = separator.join("{{ [" + expression + "] }}" for expression in EXPRESSIONS)
    actual = prompt(model, source, variables).stdout.split(separator)
    expected = reference(source, variables).split(separator)
    assert dict(zip(EXPRESSIONS, actual, strict=True)) == dict(
        zip(EXPRESSIONS, expected, strict=True)
    )


def test_statements_match_jinja(model):
    variables = VARIABLES | {"messages": HELLO}
    for source in STATEMENTS:
        assert prompt(model, source, variables).stdout == reference(source, variables), source


def test_what_jinja_refuses_is_refused(model):
    variables = VARIABLES | {"messages": HELLO}
    for expression in FAULTS:
        source = "\n{{ " + expression + " }}"
        with pytest.raises((jinja2.TemplateError, TypeError, ValueError, ZeroDivisionError)):
            reference(source, variables)
        result = prompt(model, source, variables, status=None)
        assert (result.returncode, result.stdout) == (1, ""), expression
        assert "chat_template.jinja: line 2: " in result.stderr, expression


def test_what_is_outside_the_subset_is_refused(model):
    variables = VARIABLES | {"messages": HELLO}
    for source in UNSUPPORTED:
        reference(source, variables)
        errors = prompt(model, source, variables, status=None).stderr
        assert re.search("line 1: .* is not supported", errors), source


def random_layout(generator, depth=0):
    """Tags of every kind with random signs, among random white space."""

    def text():
        pieces = [" ", "  ", "\t", "\n", "\n", "\r\n", "\r", "\f", "\xa0", "\u2028", "a"]
        return "".join(generator.choices(pieces, k=generator.randrange(4)))

    def tag(opening, content, closing, closing_signs=("", "", "-", "+")):
        left, right = generator.choice(("", "", "-", "+")), generator.choice(closing_signs)
        space = generator.choice(("", " ", "\n"))
        return opening + left + space + content + space + right + closing

    def block(start, inner, end, **signs):
        return tag("{%", start, "%}", **signs) + inner + tag("{%", end, "%}")

    choices = [
        lambda: tag("{{", "'b'", "}}", closing_signs=("", "-")),
        lambda: tag("{#", generator.choice(("", "c")), "#}"),
        lambda: tag("{%", "set a = 1", "%}"),
        lambda: block("raw", text() + "{{" + text(), "endraw", closing_signs=("", "-")),
        lambda: block("raw", text(), "endraw", closing_signs=("", "-")),
    ]
    if depth < 2:
        choices += [
            lambda: block("if 1", random_layout(generator, depth + 1), "endif"),
            lambda: block("for a in 'ab'", random_layout(generator, depth + 1), "endfor"),
        ]
    return text() + "".join(generator.choice(choices)() + text() for _ in range(4 - depth))


def test_white_space_matches_jinja(model):
    generator = random.Random(6)
    for _ in range(100):
        source = random_layout(generator)
        actual = prompt(model, source, HELLO).stdout
        assert actual == reference(source, {"messages": HELLO}), repr(source)


def test_where_templates_come_from(model):
    def shown(*flags, **variables):
        conversation = write_json(model / "chat.json", {"messages": HELLO, **variables})
        return linnet("prompt", model, conversation, *flags).stdout

    assert "has no chat template" in linnet("prompt", model, status=1).stderr
    named = [{"name": "tool_use", "template": "tools"}, {"name": "default", "template": "plain"}]
    write_json(model / "tokenizer_config.json", {"chat_template": named, "eos_token": "</s>"})
    assert (shown(), shown(tools=TOOLS)) == ("plain", "tools")

    (model / "chat_template.jinja").write_text("file")
    assert (shown(), shown(tools=TOOLS)) == ("file", "file")
    (model / "additional_chat_templates").mkdir()
    (model / "additional_chat_templates/tool_use.jinja").write_text("second")
    assert (shown(), shown(tools=TOOLS)) == ("file", "second")

    (model / "mine.jinja").write_text("{{ eos_token }}")
    assert shown("--template", model / "mine.jinja", tools=TOOLS) == "</s>"


def test_where_special_tokens_come_from(model):
    source = "{{ bos_token }} {{ eos_token }} {{ pad_token }} {{ unk_token is defined }}"
    config = {"bos_token": {"content": "A"}, "eos_token": "B", "unk_token": None}
    write_json(model / "special_tokens_map.json", {"eos_token": {"content": "C"}, "pad_token": "D"})
    write_json(model / "tokenizer_config.json", config | {"add_bos_token": True})
    assert prompt(model, source, HELLO).stdout == "A C D False"
    write_json(model / "tokenizer_config.json", config | {"added_tokens_decoder": {}})
    assert prompt(model, source, HELLO).stdout == "A B D False"
    assert prompt(model, source, {"messages": HELLO, "bos_token": "E"}).stdout == "E B D False"


def test_messages_are_normalised_as_in_transformers(model):
    message = {"role": "assistant", "content": None, "reasoning": "Hm."}
    shown = json.loads(prompt(model, "{{ messages[0] | tojson }}", [message]).stdout)
    assert list(shown.items()) == [
        ("thinking", "Hm."),
        ("role", "assistant"),
        ("reasoning", "Hm."),
        ("reasoning_content", "Hm."),
    ]


def test_bad_conversations_are_named(model):
    (model / "chat_template.jinja").write_text("{{ raise_exception('Roles must alternate') }}")
    for text, cause in [
        (b"", "the JSON is empty or cut off"),
        (b"[\n{'role': 1}]", "line 2 is not valid JSON"),
        (b'["\xff"]', "line 1 is not valid JSON in UTF-8"),
        (b"[]", "one or more messages"),
        (b'{"role": "user"}', "one or more messages"),
        (b'["Hello"]', "a message must be an object"),
        (b"[100000000000000000000]", "beyond 64 bits"),
        (b" " * (17 << 20), "over 16 MiB"),
        (json.dumps(HELLO).encode(), "the template refuses the conversation: Roles must alternate"),
    ]:
        (model / "chat.json").write_bytes(text)
        errors = linnet("prompt", model, model / "chat.json", status=1).stderr
        assert re.search(f"chat.json: .*{cause}", errors), errors
