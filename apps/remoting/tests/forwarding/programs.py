"""programs.py [NAME]...: runs whole models from torchvision, timm and transformers, as their users
would, and prints a hash of what each computed. Weights are random, so nothing is downloaded.
"""

import hashlib
import sys
import tempfile
from collections.abc import Callable, Iterator

import timm.data
import timm.loss
import timm.optim
import timm.utils
import torch
import torchvision
import transformers
from torch import Tensor, nn

Program = Callable[[], Iterator[Tensor]]
PROGRAMS: dict[str, Program] = {}


def program(function: Program) -> Program:
    PROGRAMS[function.__name__] = function
    return function


def tokens(*shape: int) -> Tensor:
    return torch.randint(3, 1000, shape).cuda()


@program
def mask_rcnn() -> Iterator[Tensor]:
    build = torchvision.models.detection.maskrcnn_resnet50_fpn_v2
    model = build(weights_backbone=None, min_size=256, box_score_thresh=0.0).cuda().eval()
    with torch.inference_mode():
        for found in model([torch.rand(3, 200, 300).cuda(), torch.rand(3, 260, 220).cuda()]):
            yield from found.values()


@program
def deeplab_in_f16() -> Iterator[Tensor]:
    build = torchvision.models.segmentation.deeplabv3_mobilenet_v3_large
    model = build(weights_backbone=None).cuda().half()
    with torch.no_grad():
        yield model(torch.randn(4, 3, 257, 193).cuda().half())["out"]


@program
def video_training() -> Iterator[Tensor]:
    model = torchvision.models.video.r2plus1d_18(num_classes=7).cuda()
    optimiser = torch.optim.SGD(model.parameters(), 0.01, 0.9, fused=True)
    for _ in range(3):
        with torch.autocast("cuda", torch.bfloat16):
            logits = model(torch.randn(2, 3, 8, 56, 56).cuda())
        optimiser.zero_grad()
        nn.functional.cross_entropy(logits, tokens(2) % 7).backward()
        optimiser.step()
    yield from model.parameters()


@program
def optical_flow() -> Iterator[Tensor]:
    model = torchvision.models.optical_flow.raft_small().cuda().eval()
    with torch.no_grad():
        yield from model(*torch.randn(2, 1, 3, 128, 160).cuda())


@program
def swin_with_loss_scaling() -> Iterator[Tensor]:
    model = timm.create_model("swin_tiny_patch4_window7_224", drop_path_rate=0.2).cuda()
    optimiser, scaler = timm.optim.create_optimizer_v2(model, "lamb", 1e-3), torch.GradScaler()
    for _ in range(3):
        with torch.autocast("cuda", torch.float16):
            loss = nn.functional.cross_entropy(model(torch.randn(2, 3, 224, 224).cuda()), tokens(2))
        optimiser.zero_grad()
        scaler.scale(loss).backward()
        scaler.unscale_(optimiser)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimiser)
        scaler.update()
    yield from model.parameters()


@program
def efficientnet_with_prefetching() -> Iterator[Tensor]:
    torch.backends.cuda.matmul.allow_tf32 = True
    model = timm.create_model("efficientnet_b0").cuda().to(memory_format=torch.channels_last)
    average, optimiser = timm.utils.ModelEmaV3(model, 0.9), torch.optim.RMSprop(model.parameters())
    pixels = torch.randint(256, (24, 3, 96, 96), dtype=torch.uint8)
    images = torch.utils.data.TensorDataset(pixels, torch.arange(24))
    loader = torch.utils.data.DataLoader(images, 8, shuffle=True, num_workers=2, pin_memory=True)
    for x, labels in timm.data.loader.PrefetchLoader(loader):
        optimiser.zero_grad()
        timm.loss.LabelSmoothingCrossEntropy()(model(x), labels).backward()
        optimiser.step()
        average.update(model)
    yield from average.parameters()


@program
def compiled_vit() -> Iterator[Tensor]:
    model = timm.create_model("vit_tiny_patch16_224", depth=2).cuda().bfloat16().eval()
    # Inductor otherwise picks the order of its sums by timing.
    compiled = torch.compile(model, options={"triton.cudagraphs": True, "deterministic": True})
    with torch.no_grad():
        for _ in range(4):
            yield compiled(torch.randn(4, 3, 224, 224).cuda().bfloat16()).clone()


DECODER = {"vocab_size": 1000, "hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 3}
GROUPED_HEADS = {"num_attention_heads": 4, "num_key_value_heads": 2, "pad_token_id": 0}
SCORED = {"max_new_tokens": 12, "output_logits": True, "return_dict_in_generate": True}


@program
def llama_sampling() -> Iterator[Tensor]:
    config = transformers.LlamaConfig(**DECODER, **GROUPED_HEADS)
    model = transformers.LlamaForCausalLM(config).cuda().bfloat16().eval()
    output = model.generate(tokens(3, 9), do_sample=True, top_k=40, top_p=0.9, **SCORED)
    yield from (output.sequences, *output.logits)


@program
def mixture_of_experts() -> Iterator[Tensor]:
    config = transformers.MixtralConfig(**DECODER, **GROUPED_HEADS, num_local_experts=4)
    model = transformers.MixtralForCausalLM(config).cuda().bfloat16().eval()
    yield from model.generate(tokens(3, 9), **SCORED).logits


@program
def t5_beam_search() -> Iterator[Tensor]:
    config = transformers.T5Config(vocab_size=1000, num_layers=2, decoder_start_token_id=0)
    model = transformers.T5ForConditionalGeneration(config).cuda().eval()
    output = model.generate(tokens(2, 11), num_beams=4, no_repeat_ngram_size=2, **SCORED)
    yield from (output.sequences, *output.logits)


@program
def whisper() -> Iterator[Tensor]:
    model = transformers.WhisperForConditionalGeneration(transformers.WhisperConfig()).cuda().half()
    with torch.no_grad():
        sounds = torch.randn(2, 80, 3000).cuda().half()
        yield model.eval()(sounds, decoder_input_ids=tokens(2, 7)).logits


@program
def trainer() -> Iterator[Tensor]:
    config = transformers.DistilBertConfig(vocab_size=1000, n_layers=2)
    model = transformers.DistilBertForSequenceClassification(config)
    texts = [{"input_ids": torch.randint(1000, (32,)), "labels": n % 2} for n in range(32)]
    with tempfile.TemporaryDirectory() as folder:
        settings = transformers.TrainingArguments(folder, bf16=True, disable_tqdm=True)
        training = transformers.Trainer(model, settings, train_dataset=texts)
        training.remove_callback(transformers.PrinterCallback)
        training.train()
    yield from model.parameters()


if __name__ == "__main__":
    # Two local runs must agree too.
    torch.use_deterministic_algorithms(True)
    for name in sys.argv[1:] or PROGRAMS:
        torch.manual_seed(0)
        digest = hashlib.sha256()
        for tensor in PROGRAMS[name]():
            assert tensor.is_cuda and tensor.numel() > 0 and tensor.isfinite().all()
            digest.update(tensor.detach().float().cpu().numpy().tobytes())
        print(f"bits of {name}:", digest.hexdigest()[:16], flush=True)
