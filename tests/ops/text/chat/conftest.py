import json
import pathlib

import pytest


@pytest.fixture(scope="session")
def transformers():
    return pytest.importorskip("transformers")


@pytest.fixture(scope="session")
def smollm2():
    """Its folder, which need not have the weights."""
    from chat_models import SMOLLM2

    hub = pytest.importorskip("huggingface_hub")
    try:
        names = ["config.json", "tokenizer.json", "tokenizer_config.json"]
        files = [hub.hf_hub_download(SMOLLM2, name, etag_timeout=3) for name in names]
    except OSError:
        pytest.skip(f"needs {SMOLLM2} from the Hugging Face hub")
    return pathlib.Path(files[0]).parent


@pytest.fixture(scope="session")
def gsm8k(shared_data):
    problems = map(json.loads, (shared_data / "text/gsm8k/test.jsonl").read_text().splitlines())
    return [
        [
            {"role": "user", "content": it["question"]},
            {"role": "assistant", "content": it["answer"]},
        ]
        for it in problems
    ]
