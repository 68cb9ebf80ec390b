"""`chat` gives the ids of `apply_chat_template`, and labels on what the assistant says."""

import json
import shlex
import shutil
import subprocess
import sys

import chat_models
import pytest
from chat_models import SPECIAL_TOKENS, THINKING, conversations, say

fl = pytest.importorskip("feedline")
learn = pytest.importorskip("feedline.chat").learn

FAMILIES = list(SPECIAL_TOKENS)
HELLO = [say("user", "the cat"), say("assistant", "sat")]
TOOLS = [{"type": "function", "function": {"name": "weather", "description": "<é>"}}]
CALL = [{"type": "function", "function": {"name": "weather", "arguments": {"town": "Oslo"}}}]
EACH = "{% for m in messages %}BODY{% endfor %}"
PLAIN = EACH.replace("BODY", "<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n")


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {
        family: chat_models.save(tmp_path_factory.mktemp(family), family) for family in FAMILIES
    }


def run(folder, rows, on_error="error", **options):
    """The ids and labels of each row. A list stands for a row with just these messages."""
    rows = [{"messages": row} if isinstance(row, list) else row for row in rows]
    data = fl.sequence(rows).map(fl.ops.chat(folder, **options))
    with fl.Loader(data, on_error=on_error) as loader:
        return [(row["input_ids"].tolist(), row["labels"].tolist()) for row in loader]


def reference(transformers, folder, family):
    """A function that gives a conversation's ids and labels, or None if it is refused."""
    first, last = SPECIAL_TOKENS[family].split()[:2]
    theirs = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(folder / "tokenizer.json"),
        chat_template=chat_models.marked_template(family),
    )

    def expected(messages, **more):
        try:
            made = theirs.apply_chat_template(
                messages, return_assistant_tokens_mask=True, bos_token=first, eos_token=last, **more
            )
        except pytest.importorskip("jinja2").TemplateError:
            return None
        ids, mask = made["input_ids"], made["assistant_masks"]
        return ids, [id if counts else -100 for id, counts in zip(ids, mask, strict=True)]

    return expected


def decoder(folder):
    """A function that gives the tokens of the ids, or of the labels, end to end."""
    tokenizer = chat_models.tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    return lambda ids: "".join(tokenizer.id_to_token(id) for id in ids if id >= 0)


def write_spec(folder, model, rows, options=""):
    (folder / "chats.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    chat = f"chat: {{tokenizer: {json.dumps(str(model))}, {options}}}"
    steps = (
        f"jsonl: chats.jsonl, map: {{ops: [{chat}], on_error: skip}}, select: [input_ids, labels]"
    )
    (folder / "spec.yaml").write_text(f"pipeline: [{steps}]")
    return folder / "spec.yaml"


def run_command(command, spec, *flags):
    """The same as run(), where there is no Jinja to fall back on."""
    out = spec.with_name("out.jsonl")
    out.unlink(missing_ok=True)
    command("export", spec, out, *flags)
    return [(row["input_ids"], row["labels"]) for row in map(json.loads, out.open())]


@pytest.mark.parametrize("family", FAMILIES)
def test_what_is_learnt_equals_transformers(transformers, folders, family, command, tmp_path):
    folder, chats = folders[family], conversations(250, shuffled=0.3)
    variables = {"date_string": "02 Jan 2025"}
    expect = reference(transformers, folder, family)
    expected = [result for chat in chats if (result := expect(chat, **variables))]
    assert (len(expected) < len(chats)) == (family in ("mistral", "gemma"))
    assert run(folder, chats, "skip", variables=variables) == expected

    (tmp_path / "learnt.json").write_text(learn(folder, variables=variables))
    options = "learnt: learnt.json, variables: {date_string: 02 Jan 2025}"
    usual = conversations(100)
    spec = write_spec(tmp_path, folder, [{"messages": chat} for chat in usual], options)
    assert run_command(command, spec) == [expect(chat, **variables) for chat in usual]


@pytest.mark.parametrize("family", FAMILIES)
def test_what_jinja_renders_equals_transformers(transformers, folders, family):
    """Tools send a row there."""
    folder, chats = folders[family], conversations(60)
    if family != "gemma":
        exchange = [{"role": "assistant", "tool_calls": CALL}, say("tool", "rain")]
        chats += [
            [*chat[:at], *exchange, *chat[at:]] for chat in ([*HELLO, *HELLO],) for at in (1, 3)
        ]
        chats.append([HELLO[0], exchange[0]])
    else:
        chats.append([say("user", [{"type": "text", "text": " the "}] * 2), HELLO[1]])
    expect, variables = reference(transformers, folder, family), {"date_string": "today"}
    ours = run(folder, [{"messages": chat, "tools": TOOLS} for chat in chats], variables=variables)
    assert ours == [expect(chat, tools=TOOLS, **variables) for chat in chats]


def test_reasoning_equals_transformers(transformers, folders):
    thought = "<think>\nthe cat\n</think>\n\nsat"
    chats = [
        [HELLO[0], say("assistant", thought), HELLO[0], say("assistant", thought)],
        [HELLO[0], say("assistant", "sat", reasoning_content="the cat")],
        [HELLO[0], say("assistant", "sat", thinking="the cat")],
        [say("user", "<tool_response>rain</tool_response>"), HELLO[1]],
    ]
    expect = reference(transformers, folders["qwen"], "qwen")
    assert run(folders["qwen"], chats) == list(map(expect, chats))
    chats = conversations(80, THINKING)
    assert [ids for ids, _ in run(folders["qwen"], chats)] == [expect(chat)[0] for chat in chats]
    assert json.loads(learn(folders["qwen"]))["tested"] == ["</think>", "<tool_response>"]


@pytest.mark.parametrize("how", ["lstrip", "rstrip", "normalized"])
def test_other_kinds_of_special_token(transformers, tmp_path, how):
    folder, chats = chat_models.save(tmp_path, "qwen", **{how: True}), conversations(60)
    expect, decode = reference(transformers, folder, "qwen"), decoder(folder)
    for chat, (ids, labels) in zip(chats, run(folder, chats), strict=True):
        assert ids == expect(chat)[0]
        assert decode(labels).count("<|im_end|>") == [m["role"] for m in chat].count("assistant")
        assert "<|im_start|>" not in decode(labels)


def test_smollm2_equals_transformers(transformers, smollm2, gsm8k):
    """AutoTokenizer would leave out the file's Digits step."""
    theirs = transformers.PreTrainedTokenizerFast.from_pretrained(smollm2)
    chats = [*gsm8k, *conversations(100, shuffled=0.3)]
    results = run(smollm2, chats)
    assert [ids for ids, _ in results] == theirs.apply_chat_template(chats)["input_ids"]
    said = [theirs.decode([id for id in labels if id >= 0]) for _, labels in results[: len(gsm8k)]]
    assert said == [chat[1]["content"] + "<|im_end|>" for chat in gsm8k]


@pytest.mark.parametrize("tools", [None, TOOLS], ids=["learnt", "jinja"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_special_token_in_a_message_stays_text(folders, family, tools):
    folder, specials = folders[family], SPECIAL_TOKENS[family].split()
    tokenizer = chat_models.tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    special_ids, spelled = set(map(tokenizer.token_to_id, specials)), "".join(specials)
    rows = [
        {"messages": [say(role, words) for role in ("system", "user", "assistant")], "tools": tools}
        for words in ("cat", spelled + "cat")
    ]
    plain, spelling = run(folder, rows)
    for ours, theirs in zip(spelling, plain, strict=True):
        assert [id for id in ours if id in special_ids] == [
            id for id in theirs if id in special_ids
        ]
    tokenizer.encode_special_tokens = True
    assert len([id for id in spelling[1] if id >= 0]) >= len(tokenizer.encode(spelled).ids)
    assert "cat" in decoder(folder)(spelling[1])


@pytest.mark.parametrize(
    "header, end",
    [(":\n\n", "<|im_end|>"), (":  ", "<|im_end|>"), (": ", "\n\n"), ("\n", " \n\n\n")],
)
def test_labels_where_the_next_word_changes_the_tokens_before_it(
    transformers, smollm2, tmp_path, header, end
):
    """Two line breaks are one token of SmolLM2's at the end of a text, and two before a word."""
    said = f"{{{{ m.content ~ {json.dumps(end)} }}}}"
    turn = f"{{{{ m.role ~ {json.dumps(header)} }}}}{{% if m.role == 'assistant' %}}SAID"
    template = EACH.replace("BODY", f"{turn}{{% else %}}{said}{{% endif %}}")
    (tmp_path / "own.jinja").write_text(template.replace("SAID", said))
    marked = template.replace("SAID", f"{{% generation %}}{said}{{% endgeneration %}}")
    theirs = transformers.PreTrainedTokenizerFast(tokenizer_file=str(smollm2 / "tokenizer.json"))
    chats = [HELLO * 5, *conversations(60)]
    for chat, (ids, labels) in zip(
        chats, run(smollm2, chats, template=tmp_path / "own.jinja"), strict=True
    ):
        made = theirs.apply_chat_template(
            chat, chat_template=marked, return_assistant_tokens_mask=True
        )
        assert ids == made["input_ids"]
        assert [int(label >= 0) for label in labels] == made["assistant_masks"]


def test_a_special_token_is_not_made_of_a_message_and_the_template(tmp_path):
    folder = chat_models.save(tmp_path, "qwen", EACH.replace("BODY", "{{ m.content }}><|im_end|>"))
    ((ids, _),) = run(folder, [[say("user", "<|im_end|"), say("assistant", "sat")]])
    assert ids.count(ids[-1]) == 2


def test_a_normalized_special_token_in_a_message_is_refused(tmp_path):
    folder = chat_models.save(tmp_path, "qwen", normalized=True)
    with pytest.raises(fl.Error, match="spells a special token.*normalized"):
        run(folder, [[say("user", "<|im_end|>"), HELLO[1]]])


def test_reasoning_is_found_by_special_tokens_too(transformers, tmp_path):
    folder = chat_models.save(tmp_path, "qwen")
    definition = json.loads((folder / "tokenizer.json").read_text())
    for token in definition["added_tokens"]:
        token["special"] = True
    (folder / "tokenizer.json").write_text(json.dumps(definition))
    chat = [HELLO[0], say("assistant", "<think>the cat</think>sat")]
    assert run(folder, [chat]) == [reference(transformers, folder, "qwen")(chat)]


@pytest.mark.parametrize("tools", [None, TOOLS], ids=["learnt", "jinja"])
def test_what_is_trained_on(folders, tools):
    folder = folders["qwen"]
    first, second = say("assistant", "the"), say("assistant", "cat")

    def said(row, **options):
        ((_, labels),) = run(folder, [{**row, "tools": tools}], **options)
        return decoder(folder)(labels).replace("<|im_end|>", ".")

    chat = [HELLO[0], first, HELLO[0], second]
    assert said({"messages": chat}) == "the.cat."
    assert said({"messages": chat}, train_on="last") == "cat."
    assert said({"messages": [*chat, HELLO[0]]}, train_on="last") == "cat."
    assert said({"messages": [*chat[:3], {**second, "weight": 0}]}) == "the."
    assert said({"messages": [*chat[:3], {**second, "weight": False}]}) == "the."
    assert said({"prompt": chat[:3], "completion": chat[3:]}) == "cat."
    ((ids, labels),) = run(folder, [{"messages": chat, "tools": tools}], train_on="all")
    assert ids == labels


@pytest.mark.parametrize("tools", [[], TOOLS], ids=["learnt", "jinja"])
def test_every_layout_gives_the_same(folders, tools, tmp_path):
    chat = [say("user", '[the "cat"]\n'), say("assistant", "[é")]
    question, answer = (message["content"] for message in chat)
    layouts = [
        {"messages": chat},
        {"messages": json.dumps(chat)},
        {"messages": [{**message, "tool_calls": None, "id": 7} for message in chat]},
        {"conversations": [{"from": "human", "value": question}, {"from": "gpt", "value": answer}]},
        {"prompt": question, "completion": answer},
        {"prompt": chat[:1], "completion": chat[1:]},
    ]
    rows = [{**row, "tools": tools} for row in layouts]
    results = run(folders["qwen"], rows)
    assert results == results[:1] * len(rows)
    assert run(folders["qwen"], [{"turns": chat, "tools": tools}], column="turns") == results[:1]

    parquet = pytest.importorskip("pyarrow.parquet")
    table = pytest.importorskip("pyarrow").Table.from_pylist([{"messages": chat, "tools": tools}])
    parquet.write_table(table, tmp_path / "chats.parquet")
    sources = [fl.parquet(tmp_path / "chats.parquet")]
    write_spec(tmp_path, folders["qwen"], rows)
    for source in (*sources, fl.jsonl(tmp_path / "chats.jsonl")):
        with fl.Loader(source.map(fl.ops.chat(folders["qwen"]))) as loader:
            assert {tuple(row["input_ids"]) for row in loader} == {tuple(results[0][0])}


@pytest.mark.parametrize("tools", [[], TOOLS], ids=["learnt", "jinja"])
def test_a_system_prompt_beside_the_messages(folders, tools):
    instructed = [say("system", "the"), *HELLO]
    sharegpt = [{"from": "human", "value": "the cat"}, {"from": "gpt", "value": "sat"}]
    rows = [
        {"messages": instructed},
        {"messages": instructed, "system": "the"},
        {"conversations": sharegpt, "system": "the"},
        {"prompt": "the cat", "completion": "sat", "system": "the"},
        {"messages": HELLO},
        {"messages": HELLO, "system": ""},
    ]
    results = run(folders["qwen"], [{**row, "tools": tools} for row in rows])
    assert results == [results[0]] * 4 + [results[4]] * 2
    assert results[0] != results[4]


def test_what_the_template_would_pass_over_is_refused(folders, tmp_path):
    folder = folders["gemma"]
    with pytest.raises(fl.Error, match="message 2: it has tool_calls, which the template would"):
        run(folder, [[HELLO[0], say("assistant", "", tool_calls=CALL)]])
    assert run(folder, [[HELLO[0], {**HELLO[1], "tool_calls": []}]]) == run(folder, [HELLO])
    with pytest.raises(fl.Error, match="give them as `variables`"):
        run(folder, [{"messages": HELLO, "chat_template_kwargs": {"enable_thinking": False}}])

    for name in "tokenizer.json", "chat_template.jinja":
        shutil.copy(folder / name, tmp_path)
    with pytest.raises(fl.Error, match="uses bos_token, which no tokenizer_config.json"):
        fl.ops.chat(tmp_path)
    assert run(tmp_path, [HELLO], variables={"bos_token": "<bos>"}) == run(folder, [HELLO])


def test_max_length_cuts_and_never_leaves_a_row_without_labels(folders):
    folder, chat = folders["qwen"], [*HELLO, *HELLO]
    ((ids, labels),) = run(folder, [chat])
    first = next(at for at, label in enumerate(labels) if label >= 0)
    for length in range(first + 1, len(ids) + 2):
        assert run(folder, [chat], max_length=length) == [(ids[:length], labels[:length])]
    with pytest.raises(fl.Error, match=f"first {first} ids have no label; raise max_length"):
        run(folder, [chat], max_length=first)
    late = [say("user", "the cat " * 50), HELLO[1]]
    assert run(folder, [late, chat], "skip", max_length=len(ids)) == [(ids, labels)]


@pytest.mark.parametrize(
    "messages, complaint",
    [
        (HELLO[:1], "no turn of the assistant's"),
        ([], "has no message"),
        ("Hello", "column 'messages': it is not a list of messages"),
        ([HELLO[0], {"role": "assistant"}], "message 2: it has no text as its 'content'"),
        ([HELLO[0], None], "message 2: it is null"),
        ([{"speaker": "a"}], "needs a 'role' and a 'content'"),
        ([{"from": "Ann", "value": "a"}], "it is from 'Ann'"),
        ([*HELLO, HELLO[1]], "refuses the conversation: user and assistant must take turns"),
        ([*HELLO, say("critic", "a")], "refuses the conversation: user and assistant must take"),
    ],
)
def test_bad_rows(folders, messages, complaint):
    with pytest.raises(fl.Error, match=complaint):
        run(folders["gemma"], [{"messages": messages}])
    assert len(run(folders["gemma"], [{"messages": messages}, HELLO], "skip")) == 1


def test_variables_have_types_and_the_date_is_fixed(folders, tmp_path):
    instructed = [say("system", "the"), *HELLO]
    assert run(folders["gemma"], [instructed], variables={"no_system": False})
    with pytest.raises(fl.Error, match="there is no system role"):
        run(folders["gemma"], [instructed], variables={"no_system": True})

    llama = folders["llama"]
    for given, day in ({}, "01 Mar 2024"), ({"now": "2025-01-31"}, "31 Jan 2025"):
        assert run(llama, [HELLO], variables=given or None) == run(
            llama, [HELLO], variables={"date_string": day}
        )
    (tmp_path / "dated.jinja").write_text("{{ strftime_now('%Y') }}" + PLAIN)
    with pytest.raises(fl.Error, match="asks for the date.*now: 2025-01-31"):
        fl.ops.chat(llama, template=tmp_path / "dated.jinja")


@pytest.mark.parametrize(
    "body, learnt",
    [
        ("{{ loop.index }}{{ m.content }}", "failure"),
        ("{{ m.content | upper }}", "failure"),
        ("{{ m.content[:300] }}", "failure"),
        ("{{ m.content }}{{ '!' if loop.index > 60 }}", "failure"),
        ("{{ m.content }}{{ '!' if 'the' in m.content | lower }}", "failure"),
        ("{{ m.content or 'nothing' }}", "tests_blank"),
        ("{{ m.content | replace('\n\n', '\n') }}", "tested"),
        ("{{ m.content }}{{ '!' if m.content.startswith('the') }}", "tested"),
    ],
)
def test_what_cannot_be_learnt_goes_through_jinja(transformers, folders, tmp_path, body, learnt):
    folder, template = folders["qwen"], EACH.replace("BODY", f"<|im_start|>{body}<|im_end|>")
    (tmp_path / "own.jinja").write_text(template)
    found = json.loads(learn(folder, template=tmp_path / "own.jinja"))
    assert [name for name in ("failure", "tests_blank", "tested") if found[name]] == [learnt]
    theirs = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    chats = conversations(30)
    results = run(folder, chats, template=tmp_path / "own.jinja")
    expected = theirs.apply_chat_template(chats, chat_template=template)["input_ids"]
    assert [ids for ids, _ in results] == expected
    for chat, (ids, labels) in zip(chats, results, strict=True):
        assert labels.count(ids[-1]) == [message["role"] for message in chat].count("assistant")


@pytest.mark.parametrize(
    "template, complaint",
    [
        ("{{ messages.append(1) }}", "reaches out of its sandbox"),
        ("{% for %}", "is not Jinja, at line 1"),
    ],
)
def test_templates_that_are_refused(folders, tmp_path, template, complaint):
    (tmp_path / "own.jinja").write_text(template)
    with pytest.raises(fl.Error, match=complaint):
        fl.ops.chat(folders["qwen"], template=tmp_path / "own.jinja")


def test_templates_in_the_config(folders, tmp_path):
    shutil.copy(folders["qwen"] / "tokenizer.json", tmp_path)
    with pytest.raises(fl.Error, match="has no chat template"):
        fl.ops.chat(tmp_path)
    named = [
        {"name": "tool_use", "template": "cat" + PLAIN},
        {"name": "default", "template": PLAIN},
    ]
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"chat_template": named}))
    plain, with_tools = run(
        tmp_path / "tokenizer.json", [HELLO, {"messages": HELLO, "tools": TOOLS}]
    )
    assert decoder(tmp_path)(with_tools[0]) == "cat" + decoder(tmp_path)(plain[0])


def test_the_command_names_the_command_that_learns(folders, command, tmp_path):
    folder = shutil.copytree(folders["qwen"], tmp_path / "Ann's model")
    spec = write_spec(tmp_path, folder, [{"messages": HELLO}], "variables: {mood: a b}")
    complaint = command("run", spec, status=2).stderr
    python, *words = shlex.split(complaint.partition("not learnt yet; run: ")[2])
    assert python == "python"
    said = subprocess.run([sys.executable, *words], capture_output=True, text=True, check=True)
    assert "a row that holds '</think>' runs only from Python" in said.stdout
    assert run_command(command, spec) == run(folder, [HELLO])

    for row, reason in [
        ({"messages": HELLO, "tools": TOOLS}, "the row has tools"),
        ({"messages": [*HELLO, say("tool", "a")]}, "message 3 has the role 'tool'"),
        ({"messages": [HELLO[0], {**HELLO[1], "tool_calls": CALL}]}, "message 2 has 'tool_calls'"),
        ({"messages": [HELLO[0], say("assistant", "</think>")]}, "message 2 holds '</think>'"),
    ]:
        write_spec(tmp_path, folder, [{"messages": HELLO}, row], "variables: {mood: a b}")
        complaint = command("run", spec, status=1).stderr
        assert "only Python" in complaint
        assert reason in complaint

    write_spec(tmp_path, folder, [{"messages": HELLO}])
    assert "with other variables" in command("run", spec, status=2).stderr
    (folder / "chat_template.jinja").write_text(EACH.replace("BODY", "{{ m.content | upper }}"))
    (folder / "feedline-chat.json").write_text(learn(folder))
    assert "runs only from Python, with Jinja, since" in command("run", spec, status=1).stderr


def test_a_state_is_refused_over_another_template(folders, tmp_path):
    def loader(template):
        (tmp_path / "own.jinja").write_text(template)
        chat = fl.ops.chat(folders["qwen"], template=tmp_path / "own.jinja")
        return fl.Loader(fl.sequence([{"messages": HELLO}]).map(chat))

    with loader(PLAIN) as first, loader(PLAIN) as same, loader("a" + PLAIN) as other:
        same.load_state_dict(first.state_dict())
        with pytest.raises(fl.Error):
            other.load_state_dict(first.state_dict())
