"""Times PyTorch on GPT-2, BERT and ResNet-18, with the arguments and output of xrun-remoting.

`seed SOURCE FOLDER` saves a model with the config and tokeniser of SOURCE and seeded weights.
"""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import torch
import transformers
from safetensors.torch import load_file
from torch import Tensor, nn
from torch_graph import add_engine, captured, configure
from torch_transformers import greedy_gpt2, likeliest_bert
from torchvision.models import resnet18

Result = TypeVar("Result")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
LENGTH = 20
MEANS = (0.4914, 0.4822, 0.4465)
DEVIATIONS = (0.2470, 0.2435, 0.2616)


def timed(iterations: int, iteration: Callable[[], Result]) -> Result:
    """Each iteration ends by reading from the device. The first two warm up."""
    times = []
    for _ in range(2 + iterations):
        start = time.perf_counter()
        result = iteration()
        times.append((time.perf_counter() - start) * 1e3)
    print(f"Time: {statistics.median(times[2:]):.4f} ms per iteration (median of {iterations})")
    return result


def fed(
    step: Callable[[], Tensor], inputs: list[Tensor], options: argparse.Namespace
) -> Callable[[], Tensor]:
    """An iteration as ours is: it sends the step's inputs from the host, and reads its result."""
    on_host = [x.cpu() for x in inputs]
    run = captured(step) if options.engine == "compile" and DEVICE == "cuda" else step

    def iteration() -> Tensor:
        for x, values in zip(inputs, on_host, strict=True):
            x.copy_(values, non_blocking=True)
        return run().cpu()

    return iteration


@torch.no_grad()
def gpt2(options: argparse.Namespace) -> object:
    name = options.model or "openai-community/gpt2"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.GPT2LMHeadModel.from_pretrained(name).to(DEVICE, torch.float32)
    text = tokenizer(["Hello, I'm a language model,"] * options.batch, return_tensors="pt")
    prompts, seen = text["input_ids"].to(DEVICE), text["attention_mask"].to(DEVICE)

    def generate() -> Tensor:
        greedy = {"do_sample": False, "pad_token_id": tokenizer.eos_token_id}
        return model.generate(prompts, attention_mask=seen, max_length=LENGTH, **greedy)

    step = greedy_gpt2(model, prompts, LENGTH) if options.engine == "compile" else generate
    tokens = timed(options.iterations, fed(step, [prompts], options))
    return tokenizer.batch_decode(tokens, skip_special_tokens=True)


@torch.no_grad()
def bert(options: argparse.Namespace) -> object:
    name = options.model or "google-bert/bert-base-uncased"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.BertForMaskedLM.from_pretrained(name).to(DEVICE, torch.float32)
    prompt = "The primary [MASK] of the United States is English."
    rows = [prompt] * options.batch
    text = tokenizer(rows, padding="max_length", max_length=LENGTH, return_tensors="pt")
    tokens, seen = text["input_ids"].to(DEVICE), text["attention_mask"].to(DEVICE)
    masked = (tokens.flatten() == tokenizer.mask_token_id).nonzero().flatten()

    def guess() -> Tensor:
        # Like ours, the head sees only the masked words.
        states = model.bert(tokens, attention_mask=seen).last_hidden_state
        return model.cls(states.flatten(0, 1)[masked]).softmax(-1).argmax(-1)

    lengths = seen.sum(1, keepdim=True)
    step = likeliest_bert(model, tokens, lengths, masked) if options.engine == "compile" else guess
    best = timed(options.iterations, fed(step, [tokens], options))
    words = tokenizer.convert_ids_to_tokens(best.tolist())
    return [prompt.replace("[MASK]", word).replace(" ##", "") for word in words]


def small_resnet() -> nn.Module:
    net = resnet18(num_classes=10)
    net.conv1, net.maxpool = nn.Conv2d(3, 64, 3, padding=1, bias=False), nn.Identity()
    return net


def resnet(options: argparse.Namespace) -> None:
    """The images are noise, and travel to the device as bytes in each iteration, as ours do."""
    layout = torch.channels_last if options.channels_last else torch.contiguous_format
    net = small_resnet().to(DEVICE, memory_format=layout)
    pixels = torch.randint(256, (options.batch, 3, 32, 32), dtype=torch.uint8)
    pixels = pixels.to(DEVICE, memory_format=layout)
    labels = torch.randint(10, (options.batch,), device=DEVICE)
    means, deviations = (torch.tensor(x, device=DEVICE).view(3, 1, 1) for x in (MEANS, DEVIATIONS))
    optimiser = torch.optim.SGD(net.parameters(), 0.1, momentum=0.9, weight_decay=5e-4, fused=True)
    # Left to itself, torch.compile would choose channels-last whatever was asked for.
    settings = {"layout_optimization": options.channels_last}
    compiled = torch.compile(disable=options.engine == "eager", options=settings)

    def logits() -> Tensor:
        return net((pixels / 255 - means) / deviations)

    loss_of = compiled(lambda: nn.functional.cross_entropy(logits(), labels))

    def train() -> Tensor:
        optimiser.zero_grad()
        loss = loss_of()
        loss.backward()
        optimiser.step()
        return loss.detach()

    if options.app == "resnet-train":
        timed(options.iterations, fed(train, [pixels, labels], options))
        return
    if options.model:
        net.load_state_dict(load_file(Path(options.model, "model.safetensors")))
    net.eval()
    with torch.no_grad():
        timed(options.iterations, fed(compiled(lambda: logits().argmax(-1)), [pixels], options))


def seed(source: str, folder: str) -> None:
    config = transformers.AutoConfig.from_pretrained(source)
    kinds = {"gpt2": transformers.GPT2LMHeadModel, "bert": transformers.BertForMaskedLM}
    torch.manual_seed(0)
    # With the usual 0.02, GPT-2 would only repeat its last token.
    config.initializer_range = 0.05
    with torch.device(DEVICE):
        kinds[config.model_type](config).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(source).save_pretrained(folder)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    apps = parser.add_subparsers(dest="app", required=True)
    seeding = apps.add_parser("seed")
    seeding.add_argument("source")
    seeding.add_argument("folder")
    for name in ["gpt2", "bert", "resnet-train", "resnet-infer"]:
        app = apps.add_parser(name)
        app.add_argument("iterations", type=int)
        app.add_argument("batch", type=int)
        app.add_argument("model", nargs="?")
        app.add_argument("--tf32", action="store_true")
        app.add_argument("--channels-last", action="store_true")
        app.add_argument("--same-as", type=Path, help="fail unless this log ends with our texts")
        add_engine(app)
    return parser.parse_args()


def main() -> None:
    options = parse()
    if options.app == "seed":
        seed(options.source, options.folder)
        return
    configure(options.tf32, DEVICE == "cuda")
    name = torch.cuda.get_device_name() if DEVICE == "cuda" else "CPU"
    print(f"Device: {name}, PyTorch {torch.__version__}, transformers {transformers.__version__}")
    if options.app.startswith("resnet"):
        resnet(options)
        return
    texts = {"gpt2": gpt2, "bert": bert}[options.app](options)
    print(json.dumps(texts))
    if options.same_as and json.loads(options.same_as.read_text().split("\n")[-2]) != texts:
        sys.exit(f"{options.same_as} ends with other texts")


if __name__ == "__main__":
    main()
