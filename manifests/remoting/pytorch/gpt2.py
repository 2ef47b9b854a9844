"""Continues a text to 20 tokens with GPT-2, greedily."""

import torch
from benchmark import SEEDED, finish, start, timed
from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel
from transformers.generation import GenerateDecoderOnlyOutput

PROMPT = "Hello, I'm a language model,"
PROMPT_TOKENS = [15496, 11, 314, 1101, 257, 3303, 2746, 11]

options = start(__doc__, "openai-community/gpt2")
if options.model == SEEDED:
    tokenizer, tokens = None, PROMPT_TOKENS
    with torch.device("cuda"):
        # With the usual 0.02, it would only repeat its last token.
        model = GPT2LMHeadModel(GPT2Config(initializer_range=0.05)).eval()
else:
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    tokens = tokenizer(PROMPT)["input_ids"]
    model = GPT2LMHeadModel.from_pretrained(options.model).to("cuda", torch.float32)
prompts = torch.tensor([tokens] * options.batch)


def generate() -> tuple[torch.Tensor, GenerateDecoderOnlyOutput]:
    inputs = prompts.cuda()
    output = model.generate(
        inputs,
        attention_mask=torch.ones_like(inputs),
        max_length=20,
        do_sample=False,
        pad_token_id=model.config.eos_token_id,
        output_logits=True,
        return_dict_in_generate=True,
    )
    return output.sequences.cpu(), output


texts, output = timed(options.iterations, generate)
result = tokenizer.batch_decode(texts, skip_special_tokens=True) if tokenizer else texts.tolist()
finish(result, torch.stack(output.logits))
