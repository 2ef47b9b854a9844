"""Fills in the [MASK] of a text with BERT."""

import torch
from benchmark import SEEDED, finish, start, timed
from transformers import AutoTokenizer, BertConfig, BertForMaskedLM

PROMPT = "The primary [MASK] of the United States is English."
PROMPT_TOKENS = [101, 1996, 3078, 103, 1997, 1996, 2142, 2163, 2003, 2394, 1012, 102]
MASK_TOKEN = 103
LENGTH = 20

options = start(__doc__, "google-bert/bert-base-uncased")
if options.model == SEEDED:
    tokenizer, tokens, mask = None, PROMPT_TOKENS, MASK_TOKEN
    with torch.device("cuda"):
        model = BertForMaskedLM(BertConfig()).eval()
else:
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    tokens, mask = tokenizer(PROMPT)["input_ids"], tokenizer.mask_token_id
    model = BertForMaskedLM.from_pretrained(options.model).to("cuda", torch.float32)
padding = model.config.pad_token_id
rows = torch.tensor([tokens + [padding] * (LENGTH - len(tokens))] * options.batch)


@torch.no_grad()
def guess() -> tuple[torch.Tensor, torch.Tensor]:
    inputs = rows.cuda()
    logits = model(inputs, attention_mask=inputs != padding).logits[:, tokens.index(mask)]
    return logits.argmax(-1).cpu(), logits


best, logits = timed(options.iterations, guess)
if tokenizer:
    words = tokenizer.convert_ids_to_tokens(best.tolist())
    finish([PROMPT.replace("[MASK]", word) for word in words], logits)
else:
    finish(best.tolist(), logits)
