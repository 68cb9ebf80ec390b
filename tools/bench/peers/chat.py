"""Conversations per second of apply_chat_template, all in one call, which tokenizes on every core.

python chat.py MODEL_FOLDER CHATS_FILE first|warm
"""

import json
import pathlib
import sys
import time


def main() -> None:
    sys.modules["torch"] = None  # type: ignore[assignment]  # unused, and slow to import
    from transformers import PreTrainedTokenizerFast

    folder, file, when = sys.argv[1:]
    chats = [json.loads(line)["messages"] for line in pathlib.Path(file).read_text().splitlines()]
    tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
    tokenizer.apply_chat_template(chats if when == "warm" else chats[:1])  # compiles the template
    start = time.perf_counter()
    kept = tokenizer.apply_chat_template(chats, tokenizer_kwargs={"return_attention_mask": False})
    seconds = time.perf_counter() - start
    del kept  # freeing the result is not timed
    print(json.dumps({"chats_per_s": len(chats) / seconds}))


if __name__ == "__main__":
    main()
