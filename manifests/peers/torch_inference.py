"""Times PyTorch on a network of the inference suite, with the options and output of xrun-inference.

Each stack of layers is one `nn.LSTM`, so that cuDNN or oneDNN sees all of it at once.
torch.compile leaves an `nn.LSTM` as it is, so `--engine compile` adds only the CUDA graph.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch_graph import add_engine, captured, configure, has_tf32

TIME_STEPS = 50
VOCABULARY = 40_000


class LanguageModel(nn.Module):
    def __init__(self, width: int, layers: int, cells: int, outputs: int) -> None:
        super().__init__()
        self.inputs = [width]
        self.lstm = nn.LSTM(width, cells, layers, proj_size=outputs)

    def forward(self, words: Tensor) -> Tensor:
        return self.lstm(words)[0]


class Translator(nn.Module):
    def __init__(self, width: int, layers: int, vocabulary: int) -> None:
        super().__init__()
        self.inputs = [width, width]
        self.encoder = nn.LSTM(width, width, layers)
        self.decoder = nn.LSTM(width, width, layers)
        self.output = nn.Linear(width, vocabulary)

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        _, meaning = self.encoder(source)
        return self.output(self.decoder(target, meaning)[0])


NETWORKS: dict[str, Callable[[], LanguageModel | Translator]] = {
    "wlm_bigLSTM": lambda: LanguageModel(8192, 2, 8192, 1024),
    "wlm_anotherLSTM": lambda: LanguageModel(8192, 1, 8192, 2048),
    "nmt_l5": lambda: Translator(1024, 5, VOCABULARY),
    "nmt_l3": lambda: Translator(1024, 3, VOCABULARY),
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=NETWORKS)
    parser.add_argument("-gpu", type=int, choices=[0, 1], default=0)
    parser.add_argument("-threads", type=int, default=1)
    parser.add_argument("-batch", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=2.0)
    add_engine(parser)
    return parser.parse_args()


def time_passes(run: Callable[[], object], on_gpu: bool, least: float) -> list[float]:
    first = time.perf_counter()
    times: list[float] = []
    while not times or time.perf_counter() - first < least:
        start = time.perf_counter()
        run()
        if on_gpu:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return times


def main() -> None:
    options = parse()
    on_gpu = options.gpu == 1
    torch.set_num_threads(options.threads)
    configure(tf32=has_tf32(on_gpu), on_gpu=on_gpu)
    with torch.device("cuda" if on_gpu else "cpu"):
        net = NETWORKS[options.name]().eval()
        inputs = [torch.rand(TIME_STEPS, options.batch, width) * 2 - 1 for width in net.inputs]
    # PyTorch splits each gate's bias in two, which the suite counts as one.
    counted = [weight for name, weight in net.named_parameters() if "bias_hh" not in name]
    print(f"Number of parameters\t{sum(weight.numel() for weight in counted)}")
    device = torch.cuda.get_device_name() if on_gpu else f"CPU, {options.threads} threads"
    print(f"Device: {device}, PyTorch {torch.__version__}")

    step = torch.inference_mode()(lambda: net(*inputs))
    if on_gpu and options.engine == "compile":
        step = captured(step)
    time_passes(step, on_gpu, 0)
    print("Timing starts")
    times = time_passes(step, on_gpu, options.seconds)
    print("Timing ends")
    print(f"{'GPU' if on_gpu else 'CPU'} Time: {statistics.median(times) * 1e3:.3f} ms")


if __name__ == "__main__":
    main()
