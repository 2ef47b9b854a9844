"""Small versions of more architectures, each with something that the common ones lack."""

import timm
import torch
import transformers as hf
from case import CLASSES, SAMPLES, Case, case, classifier, tokens
from torchvision import models
from torchvision.models import mobilenetv3
from torchvision.models.segmentation.lraspp import _lraspp_mobilenetv3

WORDS = 97
TEXT = {"vocab_size": WORDS, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}


def from_timm(name: str, side: int = 64, **settings: object) -> Case:
    return classifier(timm.create_model(name, num_classes=CLASSES, **settings), side)


@case
def swin() -> Case:
    return classifier(
        models.SwinTransformer(
            [4, 4], 16, [2, 2], [2, 4], [4, 4], stochastic_depth_prob=0, num_classes=CLASSES
        ),
        40,
    )


@case
def shufflenet() -> Case:
    return classifier(models.ShuffleNetV2([2, 2, 2], [8, 16, 32, 64, 64], CLASSES), 96)


@case
def lraspp() -> Case:
    blocks, last = mobilenetv3._mobilenet_v3_conf("mobilenet_v3_small", dilated=True)
    model = _lraspp_mobilenetv3(models.MobileNetV3(blocks, last), 3)
    return Case(
        model,
        {"input": torch.randn(SAMPLES, 3, 64, 64)},
        torch.randint(3, (SAMPLES, 64, 64)),
        rate=0.002,
    )


@case
def nfnet() -> Case:
    return from_timm("test_nfnet")


@case
def mobilevit() -> Case:
    made = from_timm("mobilevit_xxs", 96)
    for module in made.model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    made.rate = 0.002
    return made


@case
def xcit() -> Case:
    return from_timm("xcit_nano_12_p16_224", depth=2, img_size=64)


@case
def eva() -> Case:
    return from_timm("eva02_tiny_patch14_224", 56, depth=2, img_size=56)


@case
def t5() -> Case:
    config = hf.T5Config(
        vocab_size=WORDS, d_model=32, d_kv=8, d_ff=48, num_layers=2, num_heads=4, dropout_rate=0.0
    )
    config.use_cache, config.decoder_start_token_id = False, 0
    inputs = {**tokens(WORDS, padded=True, length=40), "labels": tokens(WORDS)["input_ids"]}
    return Case(hf.T5ForConditionalGeneration(config), inputs, loss="output")


@case
def gemma3() -> Case:
    layers = ["sliding_attention", "full_attention"]
    sizes = {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8, "sliding_window": 4}
    config = hf.Gemma3TextConfig(**TEXT, **sizes, layer_types=layers, use_cache=False)
    return Case(hf.Gemma3ForCausalLM(config), tokens(WORDS), tokens(WORDS)["input_ids"])


@case
def whisper() -> Case:
    sizes = {"layers": 2, "attention_heads": 4, "ffn_dim": 48}
    config = hf.WhisperConfig(
        **{
            f"{side}_{name}": size
            for side in ("encoder", "decoder")
            for name, size in sizes.items()
        },
        **{f"{name}_token_id": 1 for name in ("pad", "bos", "eos", "decoder_start")},
        vocab_size=WORDS,
        d_model=32,
        num_mel_bins=10,
        max_source_positions=15,
        use_cache=False,
    )
    inputs = {
        "input_features": torch.randn(SAMPLES, 10, 30),
        "decoder_input_ids": tokens(WORDS)["input_ids"],
    }
    # In training mode it branches on a random number, which torch.export refuses.
    return Case(
        hf.WhisperForConditionalGeneration(config),
        inputs,
        tokens(WORDS)["input_ids"],
        training=False,
    )
