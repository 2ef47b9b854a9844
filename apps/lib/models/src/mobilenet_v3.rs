//! MobileNetV3-Large (Howard et al., 2019) as the out-of-order backprop paper runs it: each
//! depthwise convolution has a 1×1 one after it, and the last stride comes one block later.

use xrun_engine::{Axis, Tensor, Window};
use xrun_nn::Scope;

use Activation::{HardSwish, Relu6};

#[derive(Clone, Copy)]
enum Activation {
    Relu6,
    HardSwish,
}

/// Expanded channels, output channels, filter size, stride, squeeze-and-excite, activation.
type Block = (usize, usize, usize, usize, bool, Activation);

const BLOCKS: [Block; 15] = [
    (16, 16, 3, 1, false, Relu6),
    (64, 24, 3, 2, false, Relu6),
    (72, 24, 3, 1, false, Relu6),
    (72, 40, 5, 2, true, Relu6),
    (120, 40, 5, 1, true, Relu6),
    (120, 40, 5, 1, true, Relu6),
    (240, 80, 3, 2, false, HardSwish),
    (200, 80, 3, 1, false, HardSwish),
    (184, 80, 3, 1, false, HardSwish),
    (184, 80, 3, 1, false, HardSwish),
    (480, 112, 3, 1, true, HardSwish),
    (672, 112, 3, 1, true, HardSwish),
    (672, 160, 5, 1, true, HardSwish),
    (672, 160, 5, 2, true, HardSwish),
    (960, 160, 5, 1, true, HardSwish),
];

/// The logits for a batch of images, from a network whose widths are multiplied by `alpha`.
pub fn mobilenet_v3<'g>(
    net: &mut Scope<'g>,
    images: Tensor<'g>,
    alpha: f64,
    classes: usize,
) -> Tensor<'g> {
    let x = net.conv("stem", images, width(16, alpha), Window::square(3).stride(2));
    let mut x = net.norm("stem_norm", x).hard_swish();
    for (number, block) in (1..).zip(BLOCKS) {
        x = net.within(&format!("block{number}"), |net| inverted_residual(net, x, block, alpha));
    }
    let x = net.conv("head", x, width(960, alpha), Window::square(1));
    let x = net.norm("head_norm", x).hard_swish().mean(&[Axis::HEIGHT, Axis::WIDTH]);
    let x = net.linear("hidden", x.flatten(), width(1280, alpha)).hard_swish();
    net.linear("classifier", x, classes)
}

fn inverted_residual<'g>(
    net: &mut Scope<'g>,
    x: Tensor<'g>,
    block: Block,
    alpha: f64,
) -> Tensor<'g> {
    let (expanded, outputs, size, stride, excite, activation) = block;
    let (expanded, outputs) = (width(expanded, alpha), width(outputs, alpha));
    let activate = match activation {
        Relu6 => Tensor::relu6,
        HardSwish => Tensor::hard_swish,
    };
    let y = net.conv("expand", x, expanded, Window::square(1));
    let y = activate(net.norm("expand_norm", y));
    let y = net.depthwise_conv("depthwise", y, Window::square(size).stride(stride));
    let y = net.conv("mix", y, expanded, Window::square(1));
    let y = activate(net.norm("mix_norm", y));
    let y = if excite { squeeze_and_excite(net, y) } else { y };
    let y = net.conv("project", y, outputs, Window::square(1));
    let y = net.norm("project_norm", y);
    if stride == 1 && outputs == x.length(Axis::CHANNEL) { x + y } else { y }
}

/// Scales each channel by a gate computed from the means of all channels.
fn squeeze_and_excite<'g>(net: &mut Scope<'g>, x: Tensor<'g>) -> Tensor<'g> {
    let channels = x.length(Axis::CHANNEL);
    let gate = net.linear("squeeze", x.mean(&[Axis::HEIGHT, Axis::WIDTH]), channels / 4).relu6();
    x * net.linear("excite", gate, channels).hard_sigmoid()
}

/// `channels * alpha`, rounded to a multiple of eight without losing more than a tenth.
fn width(channels: usize, alpha: f64) -> usize {
    let exact = channels as f64 * alpha;
    let rounded = ((exact + 4.0) as usize / 8 * 8).max(8);
    if (rounded as f64) < 0.9 * exact { rounded + 8 } else { rounded }
}
