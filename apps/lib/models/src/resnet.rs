//! Residual networks (He et al., 2016), with torchvision's names.

use xrun_engine::{Axis, Tensor, Window};
use xrun_nn::{Initialiser, Scope, Variance};

/// ResNet-18 for small images such as CIFAR-10's: its stem is one 3×3 convolution, with no pool.
pub fn resnet18<'g>(net: &mut Scope<'g>, images: Tensor<'g>, classes: usize) -> Tensor<'g> {
    net.norm_epsilon = 1e-5;
    let x = net.conv("conv1", images, 64, Window::square(3));
    let mut x = net.norm("bn1", x).relu();
    for (stage, width) in (1..).zip([64, 128, 256, 512]) {
        for block in 0..2 {
            let stride = if stage > 1 && block == 0 { 2 } else { 1 };
            x = net
                .within(&format!("layer{stage}.{block}"), |net| basic_block(net, x, width, stride));
        }
    }
    classify(net, x, classes)
}

/// ResNet-50 v1.5, in which a block's 3×3 convolution takes the stride. The stem has `width`
/// channels, which is 64 at full size.
///
/// Convolutions start with He's variance for their fan-in, but are uniform, not normal.
pub fn resnet50<'g>(
    net: &mut Scope<'g>,
    images: Tensor<'g>,
    width: usize,
    classes: usize,
) -> Tensor<'g> {
    (net.norm_epsilon, net.variance, net.initialiser) = (1e-5, Variance::OnePass, Initialiser::He);
    let x = net.conv("conv1", images, width, Window::square(7).stride(2));
    let mut x = net.norm("bn1", x).relu().max_pool(Window::square(3).stride(2));
    for (stage, blocks) in (1..).zip([3, 4, 6, 3]) {
        for block in 0..blocks {
            let stride = if stage > 1 && block == 0 { 2 } else { 1 };
            x = net.within(&format!("layer{stage}.{block}"), |net| {
                bottleneck(net, x, width << (stage - 1), stride)
            });
        }
    }
    net.initialiser = Initialiser::PyTorch;
    classify(net, x, classes)
}

/// Our name for a tensor of a checkpoint from transformers, such as `microsoft/resnet-50`.
pub fn resnet_name(stored: &str) -> String {
    let from_one = |number: &str| number.parse().map_or(0, |number: u16| u32::from(number) + 1);
    let kind = |layer: &str| if layer == "convolution" { "conv" } else { "bn" };
    match stored.split('.').collect::<Vec<_>>()[..] {
        ["resnet", "embedder", "embedder", layer, part] => format!("{}1.{part}", kind(layer)),
        ["resnet", "encoder", "stages", stage, "layers", block, ref within @ ..] => {
            let within = match *within {
                ["shortcut", "convolution", part] => format!("downsample.0.{part}"),
                ["shortcut", "normalization", part] => format!("downsample.1.{part}"),
                ["layer", at, layer, part] => format!("{}{}.{part}", kind(layer), from_one(at)),
                _ => within.join("."),
            };
            format!("layer{}.{block}.{within}", from_one(stage))
        }
        ["classifier", "1", part] => format!("fc.{part}"),
        _ => stored.into(),
    }
}

fn basic_block<'g>(net: &mut Scope<'g>, x: Tensor<'g>, width: usize, stride: usize) -> Tensor<'g> {
    let y = net.conv("conv1", x, width, Window::square(3).stride(stride));
    let y = net.norm("bn1", y).relu();
    let y = net.conv("conv2", y, width, Window::square(3));
    let y = net.norm("bn2", y);
    (y + shortcut(net, x, width, stride)).relu()
}

fn bottleneck<'g>(net: &mut Scope<'g>, x: Tensor<'g>, width: usize, stride: usize) -> Tensor<'g> {
    let y = net.conv("conv1", x, width, Window::square(1));
    let y = net.norm("bn1", y).relu();
    let y = net.conv("conv2", y, width, Window::square(3).stride(stride));
    let y = net.norm("bn2", y).relu();
    let y = net.conv("conv3", y, 4 * width, Window::square(1));
    let y = net.norm("bn3", y);
    (y + shortcut(net, x, 4 * width, stride)).relu()
}

fn classify<'g>(net: &mut Scope<'g>, x: Tensor<'g>, classes: usize) -> Tensor<'g> {
    let pooled = x.mean(&[Axis::HEIGHT, Axis::WIDTH]);
    net.linear("fc", pooled.reshape(&[x.length(Axis::BATCH), x.length(Axis::CHANNEL)]), classes)
}

/// `x` itself, unless a block changes its shape.
fn shortcut<'g>(net: &mut Scope<'g>, x: Tensor<'g>, width: usize, stride: usize) -> Tensor<'g> {
    if stride == 1 && x.length(Axis::CHANNEL) == width {
        return x;
    }
    let x = net.conv("downsample.0", x, width, Window::square(1).stride(stride));
    net.norm("downsample.1", x)
}
