"""`usage.py PROGRAM` gives xrun-single-gpu models as people write them, and reads what it says."""

import math
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

PROGRAM = str(Path(sys.argv.pop(1)).resolve())


def model(forward: Callable[..., object], **parts: nn.Module) -> nn.Module:
    made = type("Model", (nn.ModuleDict,), {"forward": forward})
    return made(parts)


def language_model() -> nn.Module:
    def forward(self: nn.Module, ids: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.words(ids)
        return logits, F.cross_entropy(logits.flatten(0, 1), targets.flatten())

    return model(forward, words=nn.Embedding(7, 7))


@dataclass
class Batch:
    image: Tensor
    extra: dict[int, Tensor]


torch.export.register_dataclass(Batch, serialized_type_name="Batch")


class Usage(unittest.TestCase):
    def setUp(self) -> None:
        torch.manual_seed(0)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.x, self.ids = torch.randn(4, 5), torch.randint(7, (4, 6))

    def export(self, module: nn.Module, *inputs: object) -> None:
        torch.export.save(torch.export.export(module, inputs), self.folder / "model.pt2")

    def save(self, **arrays: Tensor) -> None:
        for name, array in arrays.items():
            np.save(self.folder / name, array.numpy())

    def says(self, flags: str, words: str, status: int = 0) -> str:
        command = [PROGRAM, "model", "model.pt2", "--device", "cpu", *flags.split()]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertIn(words, done.stdout + done.stderr)
        return done.stdout

    def test_a_loss_and_its_logits_are_told_apart_in_a_tuple_of_either_order(self) -> None:
        self.export(language_model(), self.ids, self.ids.clone())
        self.save(ids=self.ids, targets=self.ids)
        self.says("--data . --loss output", "minimising `1`")
        self.says("--data .", "pass --loss output", 1)
        turned = model(lambda self, x, y: self.inner(x, y)[::-1], inner=language_model())
        self.export(turned, self.ids, self.ids.clone())
        self.says("--steps 1", "the cross-entropy of `1`")

    def test_one_tensor_for_two_arguments_can_be_timed_but_takes_no_data(self) -> None:
        self.export(language_model(), self.ids, self.ids)
        self.save(ids=self.ids, targets=self.ids)
        self.says("--steps 1 --loss output", "step 1: loss")
        self.says("--data . --loss output", "`ids` and `targets` were exported as one tensor", 1)
        ignoring = model(lambda self, ids, targets: self.words(ids), words=nn.Embedding(7, 7))
        self.export(ignoring, self.ids, self.ids.clone())
        self.says("--data . --infer", "throughput")

    def test_nested_arguments_have_the_names_of_their_fields_and_keys(self) -> None:
        adding = model(lambda _, batch: batch.image + batch.extra[0] * batch.extra[3])
        self.export(adding, Batch(self.x, {3: self.x + 1, 0: self.x + 2}))
        self.says("--infer --steps 1", "batch.image [4, 5], batch.extra.3 [4, 5], batch.extra.0 [")

    def test_each_column_of_integers_has_the_range_of_the_table_that_it_indexes(self) -> None:
        def forward(self: nn.Module, c: Tensor) -> Tensor:
            rest = c[:, 1:].T
            one_hot, indexed = F.one_hot(rest[1], 2), self.large.weight[rest[2]]
            return self.small(c[:, 0]) + self.large(rest[0]) + one_hot + indexed + c[:, 4:]

        fitting = torch.tensor([[2, 49, 1, -50, 1000]] * 4)
        self.export(model(forward, small=nn.Embedding(3, 2), large=nn.Embedding(50, 2)), fitting)
        self.says("--infer --steps 1", "throughput")
        self.save(c=fitting)
        self.says("--infer --data .", "throughput")
        for column, rows in enumerate(["0 to 2", "0 to 49", "0 to 1", "-50 to 49"]):
            self.save(
                c=fitting.index_put((torch.tensor(3), torch.tensor(column)), torch.tensor(50))
            )
            self.says(
                "--infer --data .",
                f"holds 50, but what it indexes in the model has the rows {rows};",
                1,
            )

    def test_tokens_that_are_their_own_labels_cannot_be_ignored(self) -> None:
        self.export(model(lambda self, ids: self.inner(ids, ids), inner=language_model()), self.ids)
        self.save(ids=self.ids.index_fill(0, torch.tensor(2), -100))
        self.says("--data . --loss output", "row 2 holds -100", 1)

    def test_a_generated_mask_hides_nothing_whichever_way_round_it_is(self) -> None:
        for forward in (
            lambda self, x, mask: self.layer(x).masked_fill(mask[:, None], -math.inf),
            lambda self, x, mask: self.layer(x).masked_fill(~mask[:, None], -math.inf),
        ):
            self.export(model(forward, layer=nn.Linear(5, 3)), self.x, self.x[:, 0] > 0)
            self.says("--steps 1", "2 of 2 tensors moved")

    def test_a_head_that_the_loss_does_not_read_is_named_and_does_not_decay(self) -> None:
        heads = model(
            lambda self, x: (self.policy(x) * (self.gate(x) > 0), self.value(x)),
            **{name: nn.Linear(5, 3, bias=False) for name in ("policy", "gate", "value")},
        )
        self.export(heads, self.x)
        flags = "--steps 1 --optimiser adamw --rate 0.5 --save out"
        self.says(flags, "note: `0` gives no gradient to gate.weight, value.weight\n")
        after = load_file(self.folder / "out")
        moved = [name for name, old in heads.state_dict().items() if not old.equal(after[name])]
        self.assertEqual(moved, ["policy.weight"])

    def test_noise_in_inference_is_drawn_with_a_note_if_the_mode_is_unknown(self) -> None:
        self.save(x=torch.full((400, 5), 0.5))
        for forward in (lambda _, x: torch.bernoulli(x), lambda _, x: torch.rand_like(x).round()):
            self.export(model(forward).eval(), self.x.sigmoid())
            self.says("--infer --data . --output out.npy", "note: the model draws random numbers")
            self.assertEqual(set(np.load(self.folder / "out.npy").flat), {0, 1})
        self.export(nn.Dropout(), self.x)
        self.assertNotIn("note", self.says("--infer --steps 1", "throughput"))

    def test_a_buffer_may_not_share_the_memory_of_a_trained_parameter(self) -> None:
        layer = nn.Linear(5, 5)
        for alias in (layer.weight.detach(), layer.weight.detach().T):
            layer.register_buffer("first", alias)
            self.export(
                model(lambda self, x: self.layer(x) @ self.layer.first, layer=layer), self.x
            )
            self.says("--steps 1", "`layer.weight` and `layer.first` share memory", 1)

        state = {name: torch.randn_like(it).contiguous() for name, it in layer.state_dict().items()}
        state["first"] = state["weight"].T.contiguous()
        save_file({f"layer.{name}": it for name, it in state.items()}, self.folder / "state")
        self.save(x=self.x)
        self.says("--infer --weights state --data . --output out.npy", "output")
        wanted = F.linear(self.x, state["weight"], state["bias"]) @ state["first"]
        np.testing.assert_allclose(np.load(self.folder / "out.npy"), wanted, atol=1e-4)

    def test_an_lstm_s_last_state_is_right_or_is_refused_with_the_view_that_mends_it(self) -> None:
        x, lstm = torch.randn(4, 3, 5), nn.LSTM(5, 6, 2, batch_first=True)
        self.save(x=x)
        bare = model(lambda self, x: self.lstm(x)[1][0][-1].softmax(1), lstm=lstm)
        mended = model(lambda self, x: self.lstm(x)[1][0].view(2, 4, 6)[-1].softmax(1), lstm=lstm)
        [recorded] = torch.export.export(bare, (x,)).graph.output_node().args[0]
        is_misshapen = recorded.meta["val"].dim() == 3
        self.export(bare, x)
        if is_misshapen:
            self.says("--infer", "call .view(2, 4, 6) on the state first", 1)
            self.export(mended, x)
        self.says("--infer --data . --output out.npy", "output")
        np.testing.assert_allclose(np.load(self.folder / "out.npy"), bare(x).detach(), atol=1e-5)

    def test_places_beyond_what_f32_counts_are_gathered_exactly(self) -> None:
        def forward(_: nn.Module, x: Tensor, at: Tensor) -> Tensor:
            table = x[:, None].expand(4, 1 << 20, 5).flatten(1)
            return table.gather(1, at) + 2 * table[torch.arange(4)[:, None], at]

        at = (5 << 20) - 1 - self.ids
        self.export(model(forward), self.x, at)
        self.save(x=self.x, at=at)
        self.says("--infer --data . --output out.npy", "output")
        wanted = 3 * self.x.gather(1, at % 5)
        np.testing.assert_allclose(np.load(self.folder / "out.npy"), wanted, atol=1e-5)

    def test_a_number_that_an_op_puts_among_integers_counts_towards_their_limit(self) -> None:
        self.export(model(lambda _, ids: ids.masked_fill(ids > 2, 1 << 20) * 5000 % 7), self.ids)
        self.says("--infer", "its integers may be too large", 1)

    def assert_close_in_16_bits(self, module: nn.Module, **inputs: Tensor) -> None:
        """Holds inference, and the change that a step of training makes, against PyTorch's."""
        self.export(module.train(), *inputs.values())
        before = {name: it.clone() for name, it in module.state_dict().items()}
        wanted = module.eval()(**inputs).detach()
        target = torch.randn_like(wanted)
        self.save(**inputs, target=target)
        torch.autograd.backward(F.mse_loss(module.train()(**inputs), target))
        torch.optim.SGD(module.parameters(), 0.1).step()
        for precision, bound in ("bf16", 0.03), ("f16", 0.004):
            flags = f"--data . --precision {precision}"
            self.says(f"{flags} --infer --output out.npy", "output")
            found = torch.from_numpy(np.load(self.folder / "out.npy"))
            self.assertLess((found - wanted).norm(), bound * wanted.norm())
            self.says(f"{flags} --loss mse --rate 0.1 --save out", "saved")
            saved = load_file(self.folder / "out")
            for name, after in module.state_dict().items():
                if after.dim() > 1 or name.endswith("running_var"):
                    error, change = saved[name] - after, after - before[name]
                    self.assertLess(error.norm(), bound * change.norm(), name)

    def test_raw_features_are_centred_before_they_are_rounded(self) -> None:
        for norm, layer, shape in (
            (nn.BatchNorm1d(3), nn.Linear(3, 8), (64, 3)),
            (nn.BatchNorm2d(3), nn.Conv2d(3, 8, 1), (4, 3, 20, 20)),
        ):
            nn.init.constant_(norm.get_buffer("running_mean"), 300)
            net = model(lambda self, x: self.layer(self.norm(x)), norm=norm, layer=layer)
            self.assert_close_in_16_bits(net, x=300 + 2 * torch.randn(shape))

    def test_masks_that_are_nearly_causal_or_hide_whole_rows_hold_in_16_bits(self) -> None:
        def forward(self: nn.Module, x: Tensor, shown: Tensor) -> Tensor:
            q, k, v = self.qkv(x).view(4, 20, 3, 2, 8).permute(2, 0, 3, 1, 4)
            behind, keys = torch.arange(20)[:, None] - torch.arange(20), shown[:, None, None]
            masks = [
                (behind >= 0) & (behind < 5),
                (behind >= 0) & keys,
                ((behind >= 0) | (torch.arange(20) < 9)) & keys,
                keys & keys.mT,
                (behind * -0.5).masked_fill(behind < 0, -math.inf),
            ]
            return torch.cat([F.scaled_dot_product_attention(q, k, v, it) for it in masks], -1)

        left_padded = torch.arange(20) >= torch.tensor([[0], [3], [11], [20]])
        net = model(forward, qkv=nn.Linear(16, 48))
        self.assert_close_in_16_bits(net, x=torch.randn(4, 20, 16), shown=left_padded)


if __name__ == "__main__":
    unittest.main(warnings="ignore")
