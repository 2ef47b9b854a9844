"""Draws a prompt with Stable Diffusion v1, in 50 steps."""

import torch
from benchmark import SEEDED, finish, start, timed
from diffusers import AutoencoderKL, PNDMScheduler, StableDiffusionPipeline, UNet2DConditionModel

PROMPT = "a photo of an astronaut riding a horse on mars"


def seeded() -> StableDiffusionPipeline:
    """It has no text encoder, and is given noise in place of that one's output."""
    with torch.device("cuda"):
        unet = UNet2DConditionModel(sample_size=64, cross_attention_dim=768)
        vae = AutoencoderKL(
            down_block_types=("DownEncoderBlock2D",) * 4,
            up_block_types=("UpDecoderBlock2D",) * 4,
            block_out_channels=(128, 256, 512, 512),
            layers_per_block=2,
        )
    scheduler = PNDMScheduler(
        1000, 0.00085, 0.012, "scaled_linear", skip_prk_steps=True, steps_offset=1
    )
    absent = dict.fromkeys(["text_encoder", "tokenizer", "safety_checker", "feature_extractor"])
    parts = {"unet": unet.eval(), "vae": vae.eval(), "scheduler": scheduler}
    return StableDiffusionPipeline(**parts, **absent, requires_safety_checker=False)


options = start(__doc__, "CompVis/stable-diffusion-v1-4")
if options.model == SEEDED:
    pipeline = seeded()
    wanted, unwanted = torch.randn(2, options.batch, 77, 768)
    text = {"prompt_embeds": wanted, "negative_prompt_embeds": unwanted}
else:
    pipeline = StableDiffusionPipeline.from_pretrained(
        options.model, safety_checker=None, requires_safety_checker=False
    ).to("cuda")
    text = {"prompt": [PROMPT] * options.batch}
pipeline.set_progress_bar_config(disable=True)


def draw() -> torch.Tensor:
    noise = torch.Generator("cuda").manual_seed(0)
    return pipeline(**text, generator=noise, output_type="pt").images.cpu()


images = timed(options.iterations, draw)
finish(images.mean((1, 2, 3)).tolist(), images)
