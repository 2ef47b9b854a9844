"""Exports nine common architectures at full size, with seeded weights, as FOLDER/NAME.pt2.

They are for manifests/single_gpu/studies/model. Nothing is downloaded.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import torchvision
import transformers
from torch import Tensor, nn

Example = tuple[nn.Module, dict[str, Tensor]]


def classifier(name: str, batch: int = 64) -> Example:
    return torchvision.models.get_model(name), {"x": torch.randn(batch, 3, 224, 224)}


def bert(batch: int = 32) -> Example:
    config = transformers.BertConfig()
    tokens = torch.randint(config.vocab_size, (batch, 128))
    inputs = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}
    return transformers.BertForMaskedLM(config), inputs


def gpt2(batch: int = 8) -> Example:
    config = transformers.GPT2Config(use_cache=False)
    tokens = torch.randint(config.vocab_size, (batch, 512))
    return transformers.GPT2LMHeadModel(config), {"input_ids": tokens}


def llama(batch: int = 8) -> Example:
    """In the sizes of SmolLM2-135M."""
    config = transformers.LlamaConfig(
        vocab_size=49152,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        max_position_embeddings=8192,
        rms_norm_eps=1e-5,
        rope_theta=100000.0,
        tie_word_embeddings=True,
        use_cache=False,
    )
    tokens = torch.randint(config.vocab_size, (batch, 512))
    return transformers.LlamaForCausalLM(config), {"input_ids": tokens}


CLASSIFIERS = [
    "resnet50",
    "densenet121",
    "mobilenet_v3_large",
    "efficientnet_b0",
    "convnext_tiny",
    "vit_b_16",
]
ARCHITECTURES: dict[str, Callable[..., Example]] = {
    **{name: partial(classifier, name) for name in CLASSIFIERS},
    "bert": bert,
    "gpt2": gpt2,
    "llama": llama,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=list(ARCHITECTURES), default=ARCHITECTURES)
    parser.add_argument("--batch", type=int, help="default: 64 images, or 4,096 tokens")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.only:
        torch.manual_seed(1)
        build = ARCHITECTURES[name]
        model, inputs = build(options.batch) if options.batch else build()
        path = options.folder / f"{name}.pt2"
        torch.export.save(torch.export.export(model.train(), (), inputs), path)
        print(f"{path}: {sum(weight.numel() for weight in model.parameters())} parameters")


if __name__ == "__main__":
    main()
