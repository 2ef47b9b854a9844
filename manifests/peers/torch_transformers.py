"""GPT-2 and BERT with transformers' weights, written so that a whole iteration is one CUDA graph.

transformers' own `generate` returns to the host after each token, and its BERT has three matmuls
for the queries, keys and values where one will do.
"""

from collections.abc import Callable

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional
from torch_accelerator_networks import Bert

# Fused attention wants a mask's rows to be a multiple of this.
MASK_ALIGNMENT = 8


def as_linear(layer: nn.Module) -> nn.Linear:
    """GPT-2 stores its weights transposed."""
    linear = nn.Linear(*layer.weight.shape, device="meta")
    linear.weight, linear.bias = nn.Parameter(layer.weight.T.contiguous()), layer.bias
    return linear


class CachedBlock(nn.Module):
    def __init__(self, block: nn.Module, batch: int, slots: int) -> None:
        super().__init__()
        self.norm1, self.norm2, self.heads = block.ln_1, block.ln_2, block.attn.num_heads
        self.qkv, self.merge = as_linear(block.attn.c_attn), as_linear(block.attn.c_proj)
        self.widen, self.narrow = as_linear(block.mlp.c_fc), as_linear(block.mlp.c_proj)
        shape = (batch, self.heads, slots, block.attn.head_dim)
        for name in ("keys", "values"):
            self.register_buffer(name, block.ln_1.weight.new_zeros(shape))

    def forward(self, x: Tensor, positions: Tensor, seen: Tensor) -> Tensor:
        parts = self.qkv(self.norm1(x)).unflatten(2, (3, self.heads, -1)).unbind(2)
        queries, keys, values = (part.transpose(1, 2) for part in parts)
        self.keys[:, :, positions], self.values[:, :, positions] = keys, values
        y = functional.scaled_dot_product_attention(queries, self.keys, self.values, seen)
        x = x + self.merge(y.transpose(1, 2).flatten(2))
        return x + self.narrow(functional.gelu(self.widen(self.norm2(x)), approximate="tanh"))


def greedy_gpt2(
    model: transformers.GPT2LMHeadModel, prompts: Tensor, length: int
) -> Callable[[], Tensor]:
    """A step that continues whatever `prompts` then holds to `length` tokens."""
    (batch, given), body = prompts.shape, model.transformer
    slots = torch.arange(length + -length % MASK_ALIGNMENT, device=prompts.device)
    blocks = nn.ModuleList(CachedBlock(block, batch, len(slots)) for block in body.h)
    passes = [part.clone() for part in (slots[:given], *slots[given : length - 1, None])]

    @torch.compile(dynamic=False, fullgraph=True)
    def next_tokens(tokens: Tensor, positions: Tensor) -> Tensor:
        x, seen = body.wte(tokens) + body.wpe(positions), slots <= positions[:, None]
        for block in blocks:
            x = block(x, positions, seen)
        return model.lm_head(body.ln_f(x[:, -1:])).argmax(-1)

    def generate() -> Tensor:
        text = [prompts]
        for positions in passes:
            text.append(next_tokens(text[-1], positions))
        return torch.cat(text, 1)

    return generate


def likeliest_bert(
    model: transformers.BertForMaskedLM, tokens: Tensor, lengths: Tensor, masked: Tensor
) -> Callable[[], Tensor]:
    """A step that gives the likeliest word at each masked position, counted through the batch."""
    config, embeddings, head = model.config, model.bert.embeddings, model.cls.predictions
    sizes = config.num_hidden_layers, config.hidden_size, config.num_attention_heads
    with torch.device("meta"):
        net = Bert(config.vocab_size, *sizes).eval()
    net.words, net.places = embeddings.word_embeddings, embeddings.position_embeddings
    net.segments, net.norm = embeddings.token_type_embeddings, embeddings.LayerNorm
    net.transform, net.bias, net.next_sentence = head.transform, head.bias, nn.Identity()
    for ours, theirs in zip(net.encoder, model.bert.encoder.layer, strict=True):
        attention = theirs.attention
        parts = attention.self.query, attention.self.key, attention.self.value
        ours.qkv.weight = nn.Parameter(torch.cat([part.weight for part in parts]))
        ours.qkv.bias = nn.Parameter(torch.cat([part.bias for part in parts]))
        ours.merge, ours.norm1 = attention.output.dense, attention.output.LayerNorm
        ours.widen, ours.narrow = theirs.intermediate.dense, theirs.output.dense
        ours.norm2 = theirs.output.LayerNorm
    segments = torch.zeros_like(tokens)

    @torch.compile(fullgraph=True)
    def guess() -> Tensor:
        return net(tokens, segments, lengths, masked)[0].softmax(-1).argmax(-1)

    return guess
