//! A convolution of a few channels, such as a picture's three, takes a form that suits the tensor cores.
//!
//! If its windows tile the image it is a linear layer on the patches. Otherwise the image and the
//! weight gain channels of zeros.

use std::collections::HashMap;

use super::odd_widths::PACK;
use super::rebuild;
use crate::graph::node::{Ir, NodeId};
use crate::graph::{Axis, Tensor};
use crate::kernel::{ConvPass, Convolution, Window};
use crate::ops::{KernelOp, Linear, Op};

/// In f32, a smaller window gains less from wider reads than the copy of its image costs.
const SMALLEST_F32_WINDOW: usize = 5;

pub fn reshape_stems(ir: &Ir) -> Ir {
    // The elements in 16 bytes.
    let (pack, smallest) =
        if ir.half.is_some() { (PACK, 1) } else { (PACK / 2, SMALLEST_F32_WINDOW) };
    // The forward pass and the weight gradient share their image.
    let mut images: HashMap<(NodeId, Window), NodeId> = HashMap::new();
    rebuild(ir, |pass, node| {
        let Op::Kernel(KernelOp::Conv(Convolution {
            pass: role, window, depthwise: false, ..
        })) = node.op
        else {
            return None;
        };
        let [x, weight, y] = role.roles([node.inputs[0], node.inputs[1], pass.id]);
        let (&[_, height, width, channels], &[outputs, size, ..]) =
            (&ir.nodes[x].shape[..], &ir.nodes[weight].shape[..])
        else {
            return None;
        };
        if role == ConvPass::InputGradient
            || channels >= pack
            || outputs % pack != 0
            || size < smallest
        {
            return None;
        }
        let tiles = window == Window::square(size).stride(size).unpadded()
            && height % size == 0
            && width % size == 0
            && size * size * channels % pack == 0;
        let id = *images.entry((x, window)).or_insert_with(|| {
            if tiles { patches(pass.tensor(x), size) } else { widened(pass.tensor(x), pack) }.id
        });
        let (graph, matrix) = (pass.graph, vec![outputs, size * size * channels]);
        let x = Tensor { graph, id };
        Some(match (role, tiles) {
            (ConvPass::Forward, true) => x.linear(pass.tensor(weight).reshape(&matrix)),
            (ConvPass::Forward, false) => x.conv(widened(pass.tensor(weight), pack), window),
            (_, true) => {
                graph.push(Linear::plain(role), &[x, pass.tensor(y)], matrix).reshape(&node.shape)
            }
            (_, false) => graph
                .push(node.op.clone(), &[x, pass.tensor(y)], vec![outputs, size, size, pack])
                .narrow(Axis::CHANNEL, 0..channels),
        })
    })
}

/// An image with a pixel for each square of `size` pixels.
fn patches(x: Tensor, size: usize) -> Tensor {
    let [batch, height, width, channels] = [0, 1, 2, 3].map(|axis| x.length(Axis(axis)));
    let (down, across) = (height / size, width / size);
    x.reshape(&[batch, down, size, across, size, channels]).permute(&[0, 1, 3, 2, 4, 5]).reshape(&[
        batch,
        down,
        across,
        size * size * channels,
    ])
}

/// With so many channels. One kernel then writes whole pixels, where a concatenation would take two
/// that each write a part.
fn widened(x: Tensor, channels: usize) -> Tensor {
    let place = |channel: usize| {
        let is_here = x.graph.count_to(channels).equals(x.graph.constant(channel as f32));
        x.narrow(Axis::CHANNEL, channel..channel + 1).when(is_here)
    };
    (1..x.length(Axis::CHANNEL)).fold(place(0), |sum, channel| sum + place(channel))
}
