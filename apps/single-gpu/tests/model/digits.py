"""`digits.py prepare FOLDER` writes the digits, and an export of a pretrained ResNet-18 for them.

`digits.py score FOLDER` prints PyTorch's accuracy on the digits that were held out, before and with
FOLDER/weights.safetensors.
"""

import gzip
import sys
from pathlib import Path

import numpy as np
import timm
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

DIGITS = Path(__file__).parents[3] / "lib/data/src/digits.bin.gz"
TRAINED, SIDE, BATCH = 1400, 32, 32


def digits() -> tuple[Tensor, Tensor]:
    records = torch.tensor(list(gzip.decompress(DIGITS.read_bytes()))).view(-1, 65)
    records = records[torch.randperm(len(records), generator=torch.Generator().manual_seed(0))]
    pixels = (records[:, :64].view(-1, 1, 8, 8) - 4.9) / 6
    images = nn.functional.interpolate(pixels, SIDE, mode="bilinear").repeat(1, 3, 1, 1)
    return images, records[:, 64]


def main() -> None:
    folder, (images, labels) = Path(sys.argv[2]), digits()
    torch.manual_seed(0)
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=10)
    if sys.argv[1] == "prepare":
        program = torch.export.export(model.train(), (images[:BATCH].clone(),))
        torch.export.save(program, folder / "model.pt2")
        np.save(folder / "x.npy", images[:TRAINED].numpy())
        np.save(folder / "target.npy", labels[:TRAINED].contiguous().numpy())
        return
    for when in "before", "after":
        with torch.no_grad():
            right = model.eval()(images[TRAINED:]).argmax(1) == labels[TRAINED:]
        print(f"{when}: {100 * right.float().mean():.1f}%")
        model.load_state_dict(load_file(folder / "weights.safetensors"))


if __name__ == "__main__":
    main()
