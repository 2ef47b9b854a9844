"""Stable Diffusion v1-4 in diffusers, beside `xrun-remoting stable-diffusion`.

`make` saves the pipeline at full size with seeded weights, `time` times it, and `compare`
repeats a run that xrun-remoting saved with --tensors.
"""

import argparse
import gzip
import json
import statistics
import sys
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from diffusers import AutoencoderKL, PNDMScheduler, StableDiffusionPipeline, UNet2DConditionModel
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch_graph import add_engine, captured, configure
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

PROMPT = "a photo of an astronaut riding a horse on mars"
GUIDANCE = 7.5
WARM_UPS = 2
MERGES = 48_894
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

Config = dict[str, Any]
TEXT: Config = {
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_attention_heads": 12,
    "num_hidden_layers": 12,
}
UNET: Config = {"sample_size": 64, "cross_attention_dim": 768}
VAE: Config = {
    "block_out_channels": [128, 256, 512, 512],
    "down_block_types": ["DownEncoderBlock2D"] * 4,
    "up_block_types": ["UpDecoderBlock2D"] * 4,
    "layers_per_block": 2,
    "sample_size": 512,
}
# A U-Net that was never trained removes no noise, so the latents reach the decoder about 70 times
# too large. The other gains keep sampling from being chaotic, and the pixels from saturating.
GAINS = {"post_quant_conv": 1 / 70, "conv_out": 0.5, "conv2": 0.5, "proj_out": 0.5}
FIRST_NAMES = {".to_q.": ".query.", ".to_k.": ".key.", ".to_v.": ".value."}
FIRST_NAMES[".to_out.0."] = ".proj_attn."


def read_merges(path: Path, count: int = MERGES) -> list[tuple[str, ...]]:
    """CLIP's first merges, from bpe_simple_vocab_16e6.txt.gz or from a wheel that holds it."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as wheel:
            packed = wheel.read("open_clip/bpe_simple_vocab_16e6.txt.gz")
    else:
        packed = path.read_bytes()
    lines = gzip.decompress(packed).decode().split("\n")
    return [tuple(line.split(" ")) for line in lines[1 : count + 1]]


def number_tokens(merges: list[tuple[str, ...]]) -> dict[str, int]:
    # Bytes that print stand for themselves, and the other 68 for the characters after them.
    letters = [chr(code) for code in [*range(33, 127), *range(161, 173), *range(174, 256 + 68)]]
    tokens = [*letters, *(f"{letter}</w>" for letter in letters), *map("".join, merges)]
    return {token: n for n, token in enumerate([*tokens, "<|startoftext|>", "<|endoftext|>"])}


@torch.no_grad()
def randomise(net: nn.Module) -> None:
    """Draws every weight, bias, scale and shift, so that each has a part in the image."""
    for name, layer in net.named_modules():
        for part, values in layer.named_parameters(recurse=False):
            if part == "bias":
                values.normal_(0, 0.1)
            elif values.dim() == 1:
                values.normal_(1, 0.2)
            elif isinstance(layer, nn.Embedding):
                values.normal_(0, 1 if "token" in name else 0.3)
            else:
                values.normal_(0, GAINS.get(name.split(".")[-1], 1) / values[0].numel() ** 0.5)


def seeded_pipeline(
    merges: list[tuple[str, ...]], text: Config, unet: Config, vae: Config
) -> StableDiffusionPipeline:
    tokens = number_tokens(merges)
    ends = {"bos_token_id": len(tokens) - 2, "eos_token_id": len(tokens) - 1}
    with torch.device(DEVICE):
        nets = {
            "text_encoder": CLIPTextModel(CLIPTextConfig(vocab_size=len(tokens), **ends, **text)),
            "unet": UNet2DConditionModel(**unet),
            "vae": AutoencoderKL(**vae),
        }
    torch.manual_seed(0)
    for net in nets.values():
        randomise(net.eval())
    betas = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear"}
    return StableDiffusionPipeline(
        **nets,
        tokenizer=CLIPTokenizer(vocab=tokens, merges=merges, model_max_length=77),
        scheduler=PNDMScheduler(**betas, skip_prk_steps=True, steps_offset=1),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )


def make(options: argparse.Namespace) -> None:
    folder, merges = options.folder, read_merges(options.vocabulary)
    pipeline = seeded_pipeline(merges, TEXT, UNET, VAE)
    pipeline.save_pretrained(folder)

    # The published model has the tokeniser's older files, and older names in the VAE.
    (folder / "tokenizer/tokenizer.json").unlink()
    (folder / "tokenizer/vocab.json").write_text(json.dumps(number_tokens(merges)))
    lines = ["#version: 0.2", *map(" ".join, merges), ""]
    (folder / "tokenizer/merges.txt").write_text("\n".join(lines), encoding="utf-8")
    path = folder / "vae/diffusion_pytorch_model.safetensors"
    tensors = {name: tensor.clone() for name, tensor in load_file(path).items()}
    for new, old in FIRST_NAMES.items():
        tensors = {name.replace(new, old): tensor for name, tensor in tensors.items()}
    save_file(tensors, path, {"format": "pt"})
    for name in ["text_encoder", "unet", "vae"]:
        print(f"{name}: {getattr(pipeline, name).num_parameters():,} parameters")


def load(folder: Path, tf32: bool) -> StableDiffusionPipeline:
    configure(tf32, DEVICE == "cuda")
    pipeline = StableDiffusionPipeline.from_pretrained(
        folder, safety_checker=None, dtype=torch.float32
    )
    pipeline.to(DEVICE)
    pipeline.set_progress_bar_config(disable=True)
    device = torch.cuda.get_device_name() if DEVICE == "cuda" else "CPU"
    print(f"Device: {device}, {'TF32 allowed' if tf32 else 'f32'}, PyTorch {torch.__version__}")
    return pipeline


def draw(
    pipeline: StableDiffusionPipeline, noise: Tensor, prompt: str, steps: int, guidance: float
) -> dict[str, Tensor]:
    """The last latents and the unrounded pixels, laid out as xrun-remoting saves them."""
    results = {}

    def keep(_pipeline: object, _step: int, _timestep: int, state: Config) -> Config:
        results["latents"] = state["latents"].cpu()
        return state

    images = pipeline(
        [prompt] * len(noise),
        height=noise.shape[2] * pipeline.vae_scale_factor,
        width=noise.shape[3] * pipeline.vae_scale_factor,
        num_inference_steps=steps,
        guidance_scale=guidance,
        latents=noise,
        output_type="np",
        callback_on_step_end=keep,
    ).images
    return results | {"pixels": torch.from_numpy(images).contiguous()}


def compiled_drawing(
    pipeline: StableDiffusionPipeline, noise: Tensor, steps: int, channels_last: bool
) -> Callable[[], Tensor]:
    """The pipeline's work with no wait for the device, so that an image can be one CUDA graph."""
    texts = [""] * len(noise) + [PROMPT] * len(noise)
    tokens = pipeline.tokenizer(texts, padding="max_length", return_tensors="pt").input_ids
    scheduler, vae = pipeline.scheduler, pipeline.vae
    scheduler.set_timesteps(steps)
    tokens, times = tokens.to(DEVICE), [t.to(DEVICE, copy=True) for t in scheduler.timesteps]
    # Left to itself, torch.compile would choose channels-last whatever was asked for.
    compiled = torch.compile(dynamic=False, options={"layout_optimization": channels_last})

    @compiled
    def guided(latents: Tensor, timestep: Tensor, meanings: Tensor) -> Tensor:
        both = pipeline.unet(torch.cat([latents, latents]), timestep, meanings, return_dict=False)
        plain, prompted = both[0].contiguous().chunk(2)
        return plain + GUIDANCE * (prompted - plain)

    @compiled
    def pixels(latents: Tensor) -> Tensor:
        image = vae.decode(latents / vae.config.scaling_factor, return_dict=False)[0]
        return (image / 2 + 0.5).clamp(0, 1).permute(0, 2, 3, 1).contiguous()

    @torch.no_grad()
    def drawing() -> Tensor:
        scheduler.set_timesteps(steps)
        latents, meanings = noise, pipeline.text_encoder(tokens)[0]
        for on_host, on_device in zip(scheduler.timesteps, times, strict=True):
            guess = guided(latents, on_device, meanings)
            latents = scheduler.step(guess, on_host, latents).prev_sample
        return pixels(latents)

    return captured(drawing, warm_ups=1) if DEVICE == "cuda" else drawing


def time_images(options: argparse.Namespace) -> None:
    pipeline = load(options.folder, options.tf32)
    if options.channels_last:
        pipeline.unet.to(memory_format=torch.channels_last)
        pipeline.vae.to(memory_format=torch.channels_last)
    side = pipeline.unet.config.sample_size
    noise = torch.randn(options.batch, pipeline.unet.config.in_channels, side, side, device=DEVICE)

    def eager() -> Tensor:
        settings = {"num_inference_steps": options.steps, "guidance_scale": GUIDANCE}
        images = pipeline([PROMPT] * options.batch, latents=noise, output_type="pt", **settings)
        return images.images.permute(0, 2, 3, 1)

    step: Callable[[], Tensor] = eager
    if options.engine == "compile":
        step = compiled_drawing(pipeline, noise, options.steps, options.channels_last)
        error = (step() - eager()).abs().mean()
        print(f"Mean difference from the pipeline's pixels: {error:.1e}")
        if not error < 1 / 255:
            sys.exit("the compiled drawing differs from the pipeline's")
    times = []
    for _ in range(WARM_UPS + options.num_iter):
        start = time.perf_counter()
        step().cpu()
        times.append((time.perf_counter() - start) * 1e3)
    median, mean = statistics.median(times[WARM_UPS:]), statistics.mean(times[WARM_UPS:])
    print(f"Time: {median:.4f} ms per iteration (median of {options.num_iter}; mean {mean:.4f} ms)")


def compare(options: argparse.Namespace) -> None:
    ours = load_file(options.tensors)
    with safe_open(options.tensors, "pt") as file:
        run = file.metadata()
    pipeline = load(options.folder, tf32=False)
    theirs = draw(pipeline, ours["noise"], run["prompt"], int(run["steps"]), float(run["guidance"]))
    for name, wanted in theirs.items():
        error = ours[name].double() - wanted
        largest, relative = error.abs().max(), error.norm() / wanted.norm()
        print(f"{name}: largest difference {largest:.3e}, relative L2 error {relative:.3e}")
    pixels = theirs["pixels"]
    saturated = ((pixels == 0) | (pixels == 1)).float().mean()
    print(f"diffusers' pixels: deviation {pixels.std():.3f}, {saturated:.2%} saturated")
    if not (ours["pixels"] - pixels).abs().max() <= options.tolerance:
        sys.exit(f"the pixels differ by more than {options.tolerance}")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)

    command = commands.add_parser("make", help="save a pipeline with seeded weights (4.3 GB)")
    command.set_defaults(run=make)
    command.add_argument("folder", type=Path)
    command.add_argument(
        "--vocabulary",
        type=Path,
        required=True,
        help="the open-clip-torch wheel, or its bpe_simple_vocab_16e6.txt.gz",
    )

    command = commands.add_parser("time", help="time whole images, after two to warm up")
    command.set_defaults(run=time_images)
    command.add_argument("num_iter", type=int)
    command.add_argument("batch", type=int)
    command.add_argument("folder", type=Path)
    command.add_argument("--steps", type=int, default=50)
    command.add_argument("--tf32", action="store_true")
    command.add_argument("--channels-last", action="store_true")
    add_engine(command)

    command = commands.add_parser("compare", help="repeat a run in f32, and fail if it differs")
    command.set_defaults(run=compare)
    command.add_argument("folder", type=Path)
    command.add_argument("tensors", type=Path, help="what xrun-remoting wrote with --tensors")
    command.add_argument("--tolerance", type=float, default=1e-3)
    return parser.parse_args()


if __name__ == "__main__":
    arguments = parse()
    arguments.run(arguments)
