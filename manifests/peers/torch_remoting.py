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


@torch.inference_mode()
def gpt2(options: argparse.Namespace) -> object:
    name = options.model or "openai-community/gpt2"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.GPT2LMHeadModel.from_pretrained(name).to(DEVICE)
    text = tokenizer(["Hello, I'm a language model,"] * options.batch, return_tensors="pt")

    def generate() -> Tensor:
        inputs = {key: value.to(DEVICE) for key, value in text.items()}
        end = tokenizer.eos_token_id
        return model.generate(**inputs, max_length=LENGTH, do_sample=False, pad_token_id=end).cpu()

    return tokenizer.batch_decode(timed(options.iterations, generate), skip_special_tokens=True)


@torch.inference_mode()
def bert(options: argparse.Namespace) -> object:
    name = options.model or "google-bert/bert-base-uncased"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.BertForMaskedLM.from_pretrained(name).to(DEVICE)
    prompt = "The primary [MASK] of the United States is English."
    rows = [prompt] * options.batch
    text = tokenizer(rows, padding="max_length", max_length=LENGTH, return_tensors="pt")
    place = text["input_ids"][0].tolist().index(tokenizer.mask_token_id)

    def guess() -> list[int]:
        inputs = {key: value.to(DEVICE) for key, value in text.items()}
        # Like ours, the head sees only the masked words.
        masked = model.bert(**inputs).last_hidden_state[:, place]
        return model.cls(masked).softmax(-1).argmax(-1).tolist()

    words = tokenizer.convert_ids_to_tokens(timed(options.iterations, guess))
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
    pixels, labels = pixels.to(memory_format=layout), torch.randint(10, (options.batch,))
    means, deviations = (torch.tensor(x, device=DEVICE).view(3, 1, 1) for x in (MEANS, DEVIATIONS))
    optimiser = torch.optim.SGD(net.parameters(), 0.1, momentum=0.9, weight_decay=5e-4)

    def logits() -> Tensor:
        return net((pixels.to(DEVICE) / 255 - means) / deviations)

    def train() -> float:
        targets = labels.to(DEVICE)
        loss = nn.functional.cross_entropy(logits(), targets)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.item()

    if options.app == "resnet-train":
        timed(options.iterations, train)
        return
    if options.model:
        net.load_state_dict(load_file(Path(options.model, "model.safetensors")))
    net.eval()
    with torch.inference_mode():
        timed(options.iterations, lambda: logits().argmax(-1).tolist())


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
    return parser.parse_args()


def main() -> None:
    options = parse()
    if options.app == "seed":
        seed(options.source, options.folder)
        return
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = options.tf32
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
