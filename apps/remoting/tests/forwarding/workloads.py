"""workloads.py STEPS [NAME]...: runs each part of PyTorch, and prints a hash of what it computed.

Each workload gives its step, which gives a tensor. That is read before the next step.
"""

import hashlib
import sys
from collections.abc import Callable

import torch
import torchvision
import transformers
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

Step = Callable[[], Tensor]


def noise(*shape: int) -> Tensor:
    return torch.randn(shape, device="cuda")


def training(model: nn.Module, x: Tensor, precision: torch.dtype | None = None) -> Step:
    optimiser = torch.optim.AdamW(model.cuda().parameters(), fused=True)

    def step() -> Tensor:
        optimiser.zero_grad()
        with torch.autocast("cuda", precision, enabled=precision is not None):
            y = model(x)
        loss = (y if isinstance(y, Tensor) else y[0]).float().square().mean()
        loss.backward()
        optimiser.step()
        return loss.detach()

    return step


def attention(backend: SDPBackend) -> Step:
    q = noise(2, 4, 64, 64).half().requires_grad_()

    def step() -> Tensor:
        with sdpa_kernel(backend):
            y = nn.functional.scaled_dot_product_attention(q, q, q, is_causal=True, dropout_p=0.1)
        # Its gradients are summed in no fixed order.
        y.sum().backward()
        return y.detach()

    return step


def resnet() -> Step:
    with torch.device("cuda"):
        return training(torchvision.models.resnet18(), noise(8, 3, 32, 32), torch.bfloat16)


def gpt2() -> Step:
    config = transformers.GPT2Config(n_layer=2, n_embd=96, attn_implementation="eager")
    with torch.device("cuda"):
        model = transformers.GPT2LMHeadModel(config).eval().requires_grad_(False)
    tokens = torch.randint(99, (2, 16)).cuda()
    return lambda: model(tokens).logits


def graph() -> Step:
    model = nn.Sequential(nn.Conv2d(3, 3, 3), nn.Dropout(), nn.Linear(6, 6)).cuda()
    x, captured = noise(2, 3, 8, 8), torch.cuda.CUDAGraph()
    model(x).sum().backward()
    with torch.cuda.graph(captured):
        y = model(x)
        y.sum().backward()
    return lambda: (captured.replay(), y.detach())[1]


def loader() -> Step:
    rows = torch.arange(400.0).view(-1, 4)
    batches = torch.utils.data.DataLoader(rows, 4, num_workers=2, pin_memory=True)
    # An epoch that is left unfinished would leave its threads running at exit.
    on_device = iter([batch.cuda(non_blocking=True) for batch in batches])
    return lambda: next(on_device)


def streams() -> Step:
    side, x = torch.cuda.Stream(priority=-1), noise(1000)

    def step() -> Tensor:
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            pinned = x.sin_().to("cpu", non_blocking=True)
        side.record_event().synchronize()
        return pinned

    return step


def library() -> Step:
    x = noise(64, 5000)
    return lambda: torch.cat(
        [x.sort()[0][0], x.topk(5)[0][0], x.softmax(1)[0], x @ x[0], (x[0] @ x[1])[None], noise(9)]
    )


def out_of_memory() -> Step:
    try:
        torch.empty(1 << 40, device="cuda")
    except torch.OutOfMemoryError:
        return lambda: noise(9)
    raise AssertionError("4 TiB fitted")


def benchmark() -> Step:
    """The fastest plan differs from run to run, but all are exact on these numbers."""
    x, weights = torch.ones(2, 2, 1, 1, 1, device="cuda").expand(2, 2, 8, 9, 9).contiguous()

    def step() -> Tensor:
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            return nn.functional.conv2d(x, weights[..., :3, :3], padding=1).round().abs()

    return step


def compiled() -> Step:
    function, x = torch.compile(lambda x: x.sin() + 1, mode="reduce-overhead"), noise(8, 8)
    return lambda: function(x)


WORKLOADS: dict[str, Callable[[], Step]] = {
    "resnet": resnet,
    "gpt2": gpt2,
    "mlp": lambda: training(nn.Sequential(nn.Linear(64, 64), nn.LayerNorm(64)), noise(8, 64)),
    "lstm": lambda: training(nn.LSTM(16, 16, 2, dropout=0.1), noise(5, 3, 16)),
    "flash": lambda: attention(SDPBackend.FLASH_ATTENTION),
    "efficient": lambda: attention(SDPBackend.EFFICIENT_ATTENTION),
    "cudnn_attention": lambda: attention(SDPBackend.CUDNN_ATTENTION),
    "graph": graph,
    "loader": loader,
    "streams": streams,
    "library": library,
    "jiterator": lambda: lambda: torch.special.i1e(noise(99)),
    "out_of_memory": out_of_memory,
    "benchmark": benchmark,
    "compiled": compiled,
}

if __name__ == "__main__":
    torch.backends.cudnn.deterministic = True
    for name in sys.argv[2:] or WORKLOADS:
        torch.manual_seed(0)
        step, digest = WORKLOADS[name](), hashlib.sha256()
        for _ in range(int(sys.argv[1])):
            digest.update(step().float().cpu().numpy().tobytes())
        print(f"bits of {name}:", digest.hexdigest()[:16], flush=True)
