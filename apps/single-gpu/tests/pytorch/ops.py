"""Every op of the importer's table, on odd shapes and in other layouts than PyTorch's."""

import math
from dataclasses import replace

import torch
import torch.nn.functional as F
from case import SAMPLES, Case, case
from expressions import expressions
from torch import Tensor, nn


def places(x: Tensor, count: int) -> Tensor:
    """Integers below `count` that are known only at run time."""
    return (x.detach().abs() * 7).long() % count


def positive(x: Tensor) -> Tensor:
    return x * x + 0.5


def tame(x: Tensor) -> Tensor:
    """Keeps a large result from taking large steps."""
    return x / 20


@case
def views() -> Case:
    return expressions(
        reshape=lambda a: a.permute(0, 2, 3, 1)
        .reshape(8, 15, 8)
        .transpose(0, 1)
        .reshape(6, -1)
        .t()
        .relu(),
        flatten=lambda a: a.flatten(1, 2)
        .unflatten(2, (2, 4))
        .unsqueeze(0)
        .squeeze()
        .mT.contiguous()
        .tanh(),
        as_other=lambda a, b: a.view(4, -1).view_as(b).reshape_as(b.mT).ravel().clone(),
        swap=lambda a: a.swapaxes(0, 2)
        .swapdims(1, -1)
        .movedim((0, 1), (2, 0))
        .moveaxis(-1, 0)[0, 0]
        .T,
        expand=lambda a, b: a[:, :1].expand(2, -1, 3, -1, -1).sum(2)
        + a[0].expand_as(b)[:, 0].broadcast_to(2, 4, 5, 8),
        detach=lambda a: a * a.detach(),
        slices=lambda a: a[1:, ::2, -3:, 1:-1:3]
        + a.narrow(1, 2, 3)[:3, :, :3, :2]
        + a[-1, 2, 1, 0],
        split=lambda a: a.split(4, 1)[1] * a.split([1, 2, 3], 1)[1]
        + a.chunk(3, 1)[2]
        - a.tensor_split(4, 1)[0],
        unbind=lambda a: math.prod(a.view(4, 30, 2, 4).permute(2, 0, 3, 1).unbind()),
        slice_scatter=lambda a, b: a.slice_scatter(b[:, :2], 1, 1, 5, 2).select_scatter(
            b[..., 0], -1, 3
        ),
        empty=lambda a: torch.cat([a[:, :0], a, a.new_zeros(0)], 1),
        copies=lambda a: torch.permute_copy(torch.slice_copy(a, 1, 2), (1, 0, 2, 3)),
    )


@case
def in_place() -> Case:
    def through_views(a: Tensor, b: Tensor) -> Tensor:
        earlier = a[:, 1:4]
        a.transpose(1, 2)[:, 1:3, ::2] = b[:, :2, :3]
        a.view(4, -1)[:, 5] *= 3
        a[0].add_(1).relu_()
        return earlier + a[:, 2:5]

    def into_zeros(a: Tensor) -> Tensor:
        y = torch.zeros_like(a)
        y[..., 0::2], y[..., 1::2] = a[..., :4].sin(), a[..., 4:].cos()
        y[:, 0].fill_(2)
        y[1].zero_()
        return y

    def copies_stay_apart(a: Tensor) -> Tensor:
        a.clone().mul_(5)
        a.mT.reshape(-1).mul_(7)
        a.mT.contiguous().add_(1)
        a.contiguous().sub_(2)
        a.reshape(-1)[:7].neg_()
        return a

    def unseen_by_autograd(a: Tensor) -> Tensor:
        with torch.no_grad():
            scale = a.abs().mean()
            a.clamp_(-1, 1)
        a.detach()[0] = 0.5
        return a * scale

    def masks(a: Tensor, b: Tensor) -> Tensor:
        mask = a > 0
        mask &= b > 0
        mask |= b < -1
        a[mask] = 0.25
        return a.masked_fill_(b > 1, -2).unsqueeze_(0)

    return expressions(
        through_views=through_views,
        into_zeros=into_zeros,
        copies_stay_apart=copies_stay_apart,
        unseen_by_autograd=unseen_by_autograd,
        masks=masks,
        out=lambda a, b: a * torch.tanh(b.detach(), out=torch.empty_like(b)),
    )


@case
def rearranging() -> Case:
    return expressions(
        cat=lambda a, b: torch.concat([torch.cat([a.mT, b.mT[:, :2]], 1), a.mT[:, :1]], -3),
        stack=lambda a, b: torch.stack([a, b, a * b], -1)
        + torch.stack([a, b, b], 2).movedim(2, -1),
        repeat=lambda a: a[:2].repeat(2, 1, 2, 1, 1) + a[:1, :4].tile(3, 1, 1),
        interleave=lambda a: torch.cat(
            [a.repeat_interleave(3, 1).flatten(), a[0].repeat_interleave(2)]
        ),
        broadcast=lambda a: torch.stack(torch.broadcast_tensors(a[:, :1], a[0])),
        meshgrid=lambda a: torch.stack([*torch.meshgrid(a[0, 0, 0], a[0, 0, :, 0], indexing="xy")]),
        roll=lambda a: a.roll((2, -7), (1, 3)) + a.roll(11) + a.flip(1, -1),
        constant=lambda a: F.pad(a, (1, -2, 0, 3, -1, 1), value=0.5),
        reflect=lambda a: F.pad(a, (3, 1, 2, 4), "reflect"),
        replicate=lambda a: F.pad(a, (3, 0, 2, 1), "replicate"),
        circular=lambda a: F.pad(a, (1, 2, 3, 0), "circular"),
        pixels=lambda a: F.pixel_shuffle(a[:, :4], 2).flatten()
        * F.pixel_unshuffle(a[:, :5, :4], 2).flatten(),
        shuffle=lambda a: F.channel_shuffle(a, 3),
        unfold=lambda a: a.unfold(1, 3, 2).unfold(3, 2, 2),
        im2col=lambda a: F.unfold(a, (2, 3), dilation=(2, 1), padding=(1, 0), stride=(1, 2)),
        diagonal=lambda a: a.diagonal(1, 3, 1)[..., :4] + a.diagonal(-1, 1, 3)[..., :4],
        triangles=lambda a: a.tril(1) + 2 * a.triu(-2),
    )


@case
def indexing() -> Case:
    return expressions(
        embedding=lambda a, b: F.embedding(places(b[0, 0], 24), a.view(24, 40), padding_idx=3),
        index_select=lambda a, b: a.index_select(2, places(b[0, 0, 0], 5)),
        adjacent=lambda a, b: a[:, places(b[0, 0], 6) - 3, places(b[1, 0, 0], 5)],
        apart=lambda a, b: a[:, places(b[0, 0, 0], 6), :, places(b[1, 0, 0], 8)],
        listed=lambda a: a[..., [7, 0, 0, -2]],
        gather=lambda a, b: a.gather(2, places(b[:3, :, :3], 5)),
        gather_one=lambda a, b: a.take_along_dim(places(b[:, :1], 6), 1),
        one_hot=lambda a, b: F.one_hot(places(b[..., 0], 8), 8) * a,
        index_put=lambda a, b: a.index_put(
            (torch.tensor([3, 0]), torch.tensor([[1], [4]])), b[:2, :2]
        ),
        accumulate=lambda a, b: a.index_put((places(b[0, 0, 0, :3], 4),), b[:3], accumulate=True),
        scatter=lambda a, b: a.scatter(1, places(b[:, :1], 6), b[:, :1]).scatter(
            3, places(b[..., :2], 8), 0.5
        ),
        scatter_add=lambda a, b: a.scatter_add(2, places(b, 5), b),
        index_add=lambda a, b: a.index_add(1, places(b[0, 0, 0, :3], 6), b[:, :3], alpha=2),
        index_copy=lambda a, b: a.index_copy(0, torch.tensor([2, 0]), b[:2]).index_fill(
            3, torch.tensor([1]), 3
        ),
    )


@case
def creation() -> Case:
    return expressions(
        filled=lambda a: a * torch.ones(8)
        + torch.full((5, 1), 0.5)
        + a.new_ones(1)
        + torch.full_like(a, 2),
        integers=lambda a: a * torch.full((8,), 2.7).long() + torch.zeros(8) + a.new_full((1,), 3),
        arange=lambda a: a * torch.arange(8) / 8
        + torch.arange(1, -1, -0.25)
        + torch.arange(3, 11) % 3,
        linspace=lambda a: a * torch.linspace(-1, 2, 8) + torch.eye(5, 8) + torch.tensor(0.5),
    )


@case
def arithmetic() -> Case:
    return expressions(
        sums=lambda a, b: torch.add(a, b[0], alpha=2) - torch.sub(b, 1, alpha=3) * (1 - a) / 5,
        divide=lambda a, b: a / positive(b) + 1 / positive(a) + torch.true_divide(b, 3),
        whole=lambda a, b: a
        + (places(a, 9) - 4) // 3
        + torch.div(places(b, 9) - 4, 3, rounding_mode="trunc"),
        rests=lambda a, b: a % 0.7 + torch.fmod(b, -0.6) + (places(a, 9) - 4) % 3 + a.frac(),
        extremes=lambda a, b: torch.maximum(a, b) * torch.minimum(a, -b)
        + torch.max(a, b)
        - torch.min(a, 2 * b),
        powers=lambda a, b: tame(
            a**2 + a**3 + positive(a) ** b.tanh() + 2**b + positive(b) ** -1.5 + a.square()
        ),
        integer_power=lambda a: tame(a * 3 ** places(a, 3)),
        roots=lambda a: positive(a).sqrt() + positive(a).rsqrt() - a.abs() * a.sign() + (-a),
        exponentials=lambda a, b: tame(a.exp() + a.exp2() + a.expm1() + a.sinh() - b.cosh())
        + a.logaddexp(b),
        small=lambda a: ((a * 1e-5).expm1() + (a * 1e-5).log1p()) * 1e5,
        logarithms=lambda a: positive(a).log()
        + positive(a).log2()
        + positive(a).log10()
        + (a * a).log1p(),
        circle=lambda a: a.sin() + (3 * a).cos() + a.tanh().tan() + a.erf() * a.erfc(),
        rounding=lambda a: tame(
            a * (a.floor() + a.ceil() + a.trunc() + a.round() + (places(a, 9) / 2).round())
        ),
        clamp=lambda a, b: a.clamp(-0.5, 1) + a.clamp_min(0.2) + a.clip(max=b) + b.clamp_max(0),
        on_the_bound=lambda a: (a - a.detach()).clamp(min=0) + 1,
        fused=lambda a, b: a.lerp(b, 0.3)
        + a.addcmul(a, b, value=0.5)
        + a.addcdiv(b, positive(a), value=2),
        nan_to_num=lambda a: a + (a.detach().floor() / 0).nan_to_num(1, 2, -3),
    )


@case
def logic() -> Case:
    def flags(*masks: Tensor) -> Tensor:
        return torch.stack(masks).float()

    def special(a: Tensor) -> Tensor:
        x = a.detach().floor() / places(a, 2)
        return flags(x.isnan(), x.isinf(), x.isposinf(), x.isneginf(), x.isfinite())

    def compared(a: Tensor, b: Tensor) -> Tensor:
        return flags(a == b, a != b, a < b, a <= b, a > b, a >= b, a == 1, a >= 2)

    return expressions(
        compared=lambda a, b: compared(places(a, 3), places(b, 3)),
        special=special,
        logical=lambda a, b: flags(
            *(
                op(a.relu(), b.relu())
                for op in (torch.logical_and, torch.logical_or, torch.logical_xor)
            )
        ),
        bits=lambda a, b: flags(
            (a > 0) & (b > 0), (a > 0) | ~(b > 0), (a > 0) ^ (b > 0), (a > 0) + (b > 0)
        ),
        casts=lambda a: a * (3 * a).int() / 9
        + a.relu().bool()
        + (~places(a, 4)).type_as(a)
        + a.relu().logical_not(),
        wrapping=lambda a: a
        + ((places(a, 9).byte() - 3) + (places(a, 9) * 50).char().float()) / 99
        + (places(a, 9).short() * 9000) / 30000,
        where=lambda a, b: torch.where(a > 0, b, 0.5)
        + torch.where(b[0] > 0, -1, a)
        + a.masked_fill(b > 1, 2),
    )


@case
def activations() -> Case:
    plain = [
        "relu",
        "relu6",
        "sigmoid",
        "tanh",
        "silu",
        "mish",
        "hardsigmoid",
        "hardswish",
        "logsigmoid",
        "selu",
    ]
    plain += [
        "hardtanh",
        "gelu",
        "leaky_relu",
        "elu",
        "celu",
        "softplus",
        "glu",
        "softsign",
        "tanhshrink",
    ]
    return expressions(
        **{name: (lambda op: lambda a: op(2 * a))(getattr(F, name)) for name in plain},
        settings=lambda a: F.hardtanh(a, -2, 0.5)
        + F.leaky_relu(a, 0.3)
        + F.elu(a, 0.5)
        + F.celu(a, 2),
        more_settings=lambda a: F.gelu(a, approximate="tanh")
        + F.softplus(a, 3, 2)
        + F.threshold(a, 0.2, -1),
        prelu=nn.PReLU(6),
        softmax=lambda a: a.softmax(1)
        + a.softmax(-1)
        + a.mT.log_softmax(-1).mT / 4
        + F.softmin(a, 0),
    )


@case
def reductions() -> Case:
    return expressions(
        sum=lambda a: tame(a.sum((0, 2), keepdim=True) + a.sum(-1, keepdim=True))
        + a.mean()
        + a.mean(1, True),
        dropped_axes=lambda a: a.mT.sum(-2)[0] / 4 + a.mean((0, 3)) + a.amax((0, 3)) + a.amin(3)[0],
        spelt_out_norm=lambda a: (a - a.mean(-1, True)) * (a.pow(2).mean(-1, True) + 1).rsqrt()
        + a.mean(-1, True)[0],
        truths=lambda a: a[:, 0] * (a > 1).any(1) + (a > -1).all(1) + (a > 0).count_nonzero(1) / 6,
        logsumexp=lambda a: a.logsumexp((1, 3)),
        extremes=lambda a: a.max(1).values * a.min(1).indices / 6 + a.max() * a.min() / 99,
        ties=lambda a: (a - a.detach() + a.detach().floor()).max(2).values,
        places=lambda a: a[:, 0] * a.argmax(1) / 6
        + a.argmin() / 960
        + a.argmin(1, keepdim=True)[0],
        moments=lambda a: a.var(1)
        + a.std(1, unbiased=False)
        + math.prod(torch.var_mean(a, 1))
        + a.std(),
        norms=lambda a: tame(
            a.norm(dim=1) + a.norm(1, 1) + a.norm(3, 1) + a.norm(math.inf, 1) + torch.linalg.norm(a)
        ),
        zero_norm=lambda a: (a * 0).norm(dim=1) + 1,
        normalize=lambda a, b: F.normalize(a, dim=1)[:, 0] + F.cosine_similarity(a, b[:1]),
        topk=lambda a: math.prod(a.topk(2, 1)) / 3 + a.topk(2, 1, largest=False).values,
        topk_ties=lambda a: a.detach().floor().clamp_min(0).log().topk(4).values.exp()
        + (a > 9).to(a.dtype).log().topk(4).indices.sort().values.diff().clamp_max(1).sum(-1, True),
        topk_nan=lambda a: a.detach().sqrt().topk(3).values.nan_to_num(5)
        + a.detach().sqrt().topk(3, largest=False).values.nan_to_num(5),
        topk_most=lambda a: math.prod(a.topk(5, 1)) / 3,
        sum_as=lambda a: a + (3 * a.detach()).sum(1, True, dtype=torch.long) / 9,
        sort=lambda a: a.sort().values
        + a.detach().floor().argsort(dim=2, descending=True, stable=True) / 5,
        cumsum=lambda a: tame(a.cumsum(1) + (a > 0).cumsum(-1)),
        diff=lambda a, b: a.diff(2, 2, prepend=b[:, :, :1], append=b) / 4,
    )


@case
def products() -> Case:
    def attend(a: Tensor, b: Tensor, c: Tensor, **settings: object) -> Tensor:
        return F.scaled_dot_product_attention(a, b, c, **settings)

    def repeated(x: Tensor) -> Tensor:
        return x[:, :2][:, :, None].expand(4, 2, 3, 5, 8).reshape(4, 6, 5, 8)

    causal = torch.ones(5, 5).tril().bool()
    return expressions(
        linear=lambda a, b: tame(
            F.linear(a, b[0, 0], b[1, 0, :, 0])
            + F.linear(a.permute(0, 1, 3, 2), b[0, 0, :, 0])[..., :5, None]
        ),
        batched=lambda a, b: tame(
            a @ b.mT + a[:, :1] @ b[0].mT.contiguous() + torch.bmm(a[0], b[0].mT)
        ),
        by_matrix=lambda a, b: tame((a @ b[0, 0].T).sum(-1, True) + b[0, 0, :, :5] @ a),
        vectors=lambda a, b: tame(
            a @ b[0, 0, 0] + (b[0, 0, :, 0] @ a)[..., :5] + a[0, 0, 0].dot(b[0, 0, 0])
        ),
        added=lambda a, b: tame(
            torch.addmm(b[0, 0, :, 0], a[0, 0], b[1, 0].T)
            + torch.baddbmm(b[0, ..., :5], a[0], b[1].mT, beta=0.5, alpha=2)
        ),
        outer=lambda a, b: a[0, 0, 0].outer(b[0, 0, 0]) + a[0, 0, :1].T @ b[0, 0, :1],
        einsum=lambda a, b: tame(
            torch.einsum("bhqd,bhkd->bqkh", a, b) + torch.einsum("bhqd,hkd->bqkh", a, b[0])
        ),
        einsum_implied=lambda a, b: tame(
            torch.einsum("...ij,...kj", a, b[:1]) + torch.einsum("abij->i", a) / 9
        ),
        einsum_three=lambda a, b, c: tame(
            torch.einsum("ij,jk,kl->li", a[0, 0], b[0, 0].T, c[0, 0])
        ),
        attention=lambda a, b, c: attend(a, b, c)
        + attend(a[0], b[0], c[0], scale=0.7, is_causal=True),
        masked=lambda a, b, c: attend(a, b, c, attn_mask=c[:, :1, :, :5] > 0)
        + attend(a, b, c, attn_mask=b[0, :, :, :5]),
        known_masks=lambda a, b, c: attend(a, b, c, attn_mask=causal)
        + attend(a, b, c, attn_mask=causal.T),
        grouped=lambda a, b, c: attend(a, b[:, :2], c[:, :2], enable_gqa=True)
        + attend(a, repeated(b), repeated(c)),
        other_width=lambda a, b, c: attend(a[:, :, :3], b, c[..., :3]),
        spelt_out=lambda a, b, c: (a @ repeated(b).mT / 3 + c[0, 0, :, :5]).softmax(-1)
        @ repeated(c),
        filled=lambda a, b, c: (a @ b.mT / 3).masked_fill(~causal, -math.inf).softmax(-1) @ c
        + (a[0] @ b[0].mT).masked_fill((c[1, ..., :5] > 0) & ~causal, -math.inf).softmax(-1) @ c[0],
    )


@case
def convolutions() -> Case:
    def on_sequences(layer: nn.Module) -> nn.Module:
        return nn.Sequential(nn.Flatten(2), layer)

    def on_volumes(layer: nn.Module) -> nn.Module:
        return nn.Sequential(nn.Unflatten(1, (2, 3)), layer)

    return expressions(
        plain=nn.Conv2d(6, 7, 3, 2, 1),
        rectangular=nn.Conv2d(6, 4, (1, 4), (2, 1), (0, 2)),
        dilated=nn.Conv2d(6, 9, 3, padding=2, dilation=2, groups=3, bias=False),
        same=nn.Conv2d(6, 12, (2, 4), padding="same", groups=6),
        reflected=nn.Conv2d(6, 6, 3, padding=1, groups=6, padding_mode="reflect"),
        strided_point=nn.Conv2d(6, 5, 1, 2),
        transposed=nn.ConvTranspose2d(6, 4, 3, 2, 1, output_padding=1, groups=2),
        sequence=on_sequences(nn.Conv1d(6, 5, 4, 3, 2, dilation=2)),
        transposed_sequence=on_sequences(nn.ConvTranspose1d(6, 3, 4, 2, 1)),
        weight_norm=nn.utils.parametrizations.weight_norm(nn.Conv2d(6, 5, 3)),
        volume=on_volumes(nn.Conv3d(2, 4, (2, 3, 3), (2, 1, 2), 1, groups=2)),
        same_volume=on_volumes(nn.Conv3d(2, 3, 2, padding="same", dilation=(3, 1, 1))),
        transposed_volume=on_volumes(nn.ConvTranspose3d(2, 4, 3, 2, 1, (1, 0, 1), groups=2)),
        fold=lambda a: F.fold(a.view(4, 12, 20), (5, 9), (2, 3), (1, 2), (0, 2), (1, 2)),
        unbatched=lambda a, b: tame(F.conv2d(a[0], b[..., :2, :3])),
    )


@case
def pools() -> Case:
    return expressions(
        max=lambda a: F.max_pool2d(a, 3, 2, 1) + F.max_pool2d(a, 2, ceil_mode=True),
        dilated=lambda a: F.max_pool2d(a, (2, 3), 1, (1, 0), 2),
        average=lambda a: F.avg_pool2d(a, 3, 2, 1)
        + F.avg_pool2d(a, 3, 2, 1, count_include_pad=False),
        ceil=lambda a: F.avg_pool2d(a, 3, 2, 1, ceil_mode=True)[..., 1:]
        + F.avg_pool2d(a, 2, ceil_mode=True),
        divisor=lambda a: F.avg_pool2d(a, 2, divisor_override=3),
        sequences=lambda a: F.max_pool1d(a[0], 3, 2, 1)
        + F.avg_pool1d(a[0], 2)
        + F.adaptive_max_pool1d(a[0], 4),
        adaptive=lambda a: F.adaptive_avg_pool2d(a, (3, 1))
        + F.adaptive_avg_pool2d(a, (3, 5))
        + F.adaptive_max_pool2d(a, 1),
        volumes=lambda a: F.max_pool3d(a, 3, 2, 1)
        + F.avg_pool3d(a, 3, 2, 1, count_include_pad=False),
        adaptive_volume=lambda a: F.adaptive_max_pool3d(a, (2, 1, 4))
        + F.adaptive_avg_pool3d(a, (2, 1, 4)),
        adaptive_sequence=lambda a: F.adaptive_avg_pool1d(a[0], 3),
        nearest=lambda a: F.interpolate(a, scale_factor=1.7)
        + F.interpolate(a, (8, 13), mode="nearest-exact"),
        bilinear=lambda a: sum(
            F.interpolate(a, (7, 5), mode="bilinear", align_corners=it) for it in (False, True)
        ),
        bicubic=lambda a: F.interpolate(a, scale_factor=(2, 1.3), mode="bicubic"),
        linear=lambda a: F.interpolate(a[0], scale_factor=2, mode="linear")
        + F.interpolate(a[0], 16),
        volume=lambda a: F.interpolate(a[None], (4, 7, 3), mode="trilinear"),
    )


@case
def norms() -> Case:
    shared = nn.BatchNorm2d(6, momentum=0.3)
    return expressions(
        batch=nn.BatchNorm2d(6, eps=0.1),
        twice=nn.Sequential(shared, nn.Tanh(), shared),
        many_pixels=nn.Sequential(
            nn.Upsample(scale_factor=3),
            nn.Conv2d(6, 6, 1, bias=False),
            nn.BatchNorm2d(6, affine=False),
        ),
        sequence=nn.Sequential(nn.Flatten(2), nn.BatchNorm1d(6)),
        features=nn.Sequential(nn.Flatten(0, 2), nn.BatchNorm1d(8, track_running_stats=False)),
        layer=nn.LayerNorm((5, 8)),
        bare=lambda a: F.layer_norm(a.mT, (5,)).mT + F.rms_norm(a, (8,), eps=0.1),
        rms=nn.RMSNorm(8),
        group=nn.GroupNorm(2, 6),
        instance=nn.InstanceNorm2d(6, affine=True),
        instance_sequence=nn.Sequential(nn.Flatten(2), nn.InstanceNorm1d(6)),
    )


@case
def recurrent() -> Case:
    class Whole(nn.Module):
        def __init__(self, layer: nn.Module) -> None:
            super().__init__()
            self.layer = layer

        def forward(self, a: Tensor) -> Tensor:
            return torch.cat(
                [it.reshape(-1) for it in torch.utils._pytree.tree_leaves(self.layer(a[0]))]
            )

    class Stepped(Whole):
        def forward(self, a: Tensor) -> Tensor:
            state = self.layer(a[0, 1], self.layer(a[0, 0]))
            return torch.cat(torch.utils._pytree.tree_leaves(state))

    return expressions(
        lstm_cell=Stepped(nn.LSTMCell(8, 7)),
        gru_cell=Stepped(nn.GRUCell(8, 7, bias=False)),
        elman_cell=Stepped(nn.RNNCell(8, 4)),
        rectified_cell=Stepped(nn.RNNCell(8, 4, nonlinearity="relu")),
        lstm=Whole(nn.LSTM(8, 7, 2, batch_first=True, bidirectional=True)),
        projected=Whole(nn.LSTM(8, 7, proj_size=3, bias=False)),
        gru=Whole(nn.GRU(8, 3, 2, bidirectional=True)),
        elman=Whole(nn.RNN(8, 4)),
        rectified=Whole(nn.RNN(8, 4, nonlinearity="relu")),
    )


@case
def losses() -> Case:
    def labels(b: Tensor) -> Tensor:
        return places(b[:, 0], 7) - 1

    def weights(b: Tensor) -> Tensor:
        return positive(b[0, :, 0, 0]).detach()

    return expressions(
        classes=lambda a, b: F.cross_entropy(a, labels(b), ignore_index=-1),
        weighted=lambda a, b: F.cross_entropy(
            a, labels(b), weights(b), ignore_index=-1, label_smoothing=0.2
        ),
        each=lambda a, b: F.cross_entropy(a[..., 0, 0], places(b[:, 0, 0, 0], 6), reduction="none"),
        probabilities=lambda a, b: F.cross_entropy(
            a, b.softmax(1), weights(b), label_smoothing=0.1
        ),
        likelihood=lambda a, b: F.nll_loss(a, labels(b), ignore_index=-1, reduction="sum") / 99,
        distances=lambda a, b: F.mse_loss(a, b) + F.l1_loss(a, b, reduction="none"),
        huber=lambda a, b: F.huber_loss(a, b, "none", 0.5)
        + F.smooth_l1_loss(a, b, reduction="none", beta=2),
        binary=lambda a, b: F.binary_cross_entropy(a.sigmoid(), b.sigmoid(), reduction="none"),
        logits=lambda a, b: F.binary_cross_entropy_with_logits(
            a, b.sigmoid(), pos_weight=weights(b)[:, None, None]
        ),
        divergence=lambda a, b: F.kl_div(a.log_softmax(1), b.softmax(1), reduction="batchmean")
        / 20,
    )


@case
def complex_numbers() -> Case:
    turns = torch.polar(torch.ones(9, 4), torch.randn(9, 4))

    def rotated(a: Tensor, by: Tensor) -> Tensor:
        return torch.view_as_real(torch.view_as_complex(a.reshape(4, 6, 5, 4, 2)) * by).flatten(3)

    return expressions(
        stored=lambda a: rotated(a, turns.to(a.device).narrow(-2, 2, 5).unsqueeze(0)),
        made=lambda a, b: rotated(a, torch.polar(positive(b[0, 0, :, :4]), b[1, 0, :, :4])) / 4,
        parts=lambda a, b: rotated(
            a, torch.complex(b[0, 0, :4, :5], b[1, 0, :4, :5]).transpose(-1, 0)
        ),
    )


@case
def hashing() -> Case:
    """Integers that f32 cannot hold."""

    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.buckets = nn.Embedding(101, 5)

        def forward(self, ids: Tensor) -> Tensor:
            mixed = ((ids * 7 + 3) ^ (ids // 5)) - (ids & 0xFF) * (ids >= 1 << 25)
            return self.buckets(mixed % 101).sum(1)

    ids = torch.randint(-(1 << 27) + 1, 1 << 27, (SAMPLES, 6))
    return Case(Model(), {"ids": ids}, torch.randn(SAMPLES, 5), "mse")


@case
def volume_classes() -> Case:
    inputs = {"input": torch.randn(SAMPLES, 2, 4, 5, 3)}
    return Case(nn.Conv3d(2, 3, 1), inputs, torch.randint(3, (SAMPLES, 4, 5, 3)))


@case
def state() -> Case:
    """Tied, frozen and unused weights, and buffers that the model updates or keeps in 16 bits."""

    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.first, self.tied, self.frozen, self.unused = (nn.Linear(5, 5) for _ in range(4))
            self.tied.weight = self.first.weight
            self.frozen.requires_grad_(False)
            self.norm = nn.BatchNorm1d(5)
            self.spectral = nn.utils.parametrizations.spectral_norm(nn.Linear(5, 5))
            self.columns = nn.Parameter(torch.randn(5, 7).T[1:6])
            self.register_buffer("average", torch.zeros(5))
            self.register_buffer("calls", torch.tensor(3))
            self.register_buffer("halves", torch.randn(5).bfloat16())

        def forward(self, input: Tensor) -> Tensor:
            x = self.norm.eval()(self.tied(self.first(input) * self.frozen(input))) @ self.columns
            self.average.lerp_(x.detach().mean(0), 0.3)
            self.calls += 1
            return self.spectral(x - self.average) / self.calls + self.halves

    inputs = {"input": torch.randn(SAMPLES, 5)}
    return Case(Model(), inputs, torch.randn(SAMPLES, 5), "mse", infers=False)


@case
def core_aten() -> Case:
    """`run_decompositions` spells these in other ops."""
    made = expressions(
        conv=nn.Sequential(
            nn.Conv2d(6, 6, 3, padding=1), nn.BatchNorm2d(6), nn.Hardswish(), nn.MaxPool2d(2)
        ),
        norms=nn.Sequential(
            nn.GroupNorm(2, 6), nn.Linear(8, 7), nn.LayerNorm(7), nn.GELU(), nn.LogSoftmax(1)
        ),
        resize=nn.Sequential(nn.Upsample(scale_factor=2, mode="bilinear"), nn.AdaptiveAvgPool2d(3)),
        attention=lambda a, b, c: F.scaled_dot_product_attention(a, b, c, is_causal=True),
        in_place=lambda a, b: (a[:, 1:3].mul_(b[:, :2]), a)[1],
    )
    return replace(made, decompose=True, infers=False)
