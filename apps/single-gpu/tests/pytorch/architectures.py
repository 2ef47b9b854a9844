"""Small versions of common architectures, from the libraries that people take them from."""

from functools import partial

import torch
import transformers as hf
from case import CLASSES, Case, case, classifier, tokens
from torchvision import models
from torchvision.models import convnext, efficientnet, mobilenetv3, resnet

WORDS = 97


@case
def resnet_basic() -> Case:
    return classifier(resnet.ResNet(resnet.BasicBlock, [1, 1, 1, 1], CLASSES))


@case
def resnet_bottleneck() -> Case:
    # One ReLU or maximum that rounding tips moves the stem's weight by many times its bound. With
    # this seed and size, none in either step is within 8e-6 of a tie in f64.
    torch.manual_seed(6)
    model = resnet.ResNet(resnet.Bottleneck, [1, 1, 1, 1], CLASSES, width_per_group=8)
    return classifier(model, side=33)


@case
def densenet() -> Case:
    return classifier(models.DenseNet(4, (2, 3, 2), 8, num_classes=CLASSES), side=48)


@case
def mobilenet_v3() -> Case:
    blocks, last = mobilenetv3._mobilenet_v3_conf("mobilenet_v3_small", width_mult=0.5)
    return classifier(models.MobileNetV3(blocks[:6], last, CLASSES, dropout=0.0))


@case
def efficientnet_b0() -> Case:
    block = partial(efficientnet.MBConvConfig, width_mult=0.5, depth_mult=1.0)
    blocks = [block(1, 3, 1, 32, 16, 1), block(6, 3, 2, 16, 24, 2), block(6, 5, 2, 24, 40, 2)]
    return classifier(models.EfficientNet(blocks, 0.0, 0.0, CLASSES), side=32)


@case
def convnext_tiny() -> Case:
    blocks = [convnext.CNBlockConfig(*each) for each in [(16, 32, 2), (32, 48, 1), (48, None, 1)]]
    return classifier(models.ConvNeXt(blocks, num_classes=CLASSES))


@case
def vit() -> Case:
    return classifier(models.VisionTransformer(32, 8, 2, 4, 32, 64, num_classes=CLASSES), side=32)


@case
def bert() -> Case:
    config = hf.BertConfig(
        vocab_size=WORDS,
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=64,
        hidden_dropout_prob=0.0,
        attention_probs_dropout_prob=0.0,
    )
    inputs = tokens(WORDS, padded=True)
    target = torch.where(inputs["attention_mask"] == 1, tokens(WORDS)["input_ids"], -100)
    return Case(hf.BertForMaskedLM(config), inputs, target)


@case
def gpt2() -> Case:
    config = hf.GPT2Config(
        vocab_size=WORDS,
        n_positions=32,
        n_embd=32,
        n_layer=2,
        n_head=4,
        resid_pdrop=0.0,
        embd_pdrop=0.0,
        attn_pdrop=0.0,
        use_cache=False,
    )
    return Case(hf.GPT2LMHeadModel(config), tokens(WORDS), tokens(WORDS)["input_ids"])


@case
def llama() -> Case:
    config = hf.LlamaConfig(
        vocab_size=WORDS,
        hidden_size=48,
        intermediate_size=80,
        num_hidden_layers=2,
        num_attention_heads=6,
        num_key_value_heads=2,
        tie_word_embeddings=True,
        use_cache=False,
    )
    inputs = tokens(WORDS, padded=True)
    return Case(
        hf.LlamaForCausalLM(config),
        {**inputs, "labels": inputs["input_ids"].clone()},
        loss="output",
    )
