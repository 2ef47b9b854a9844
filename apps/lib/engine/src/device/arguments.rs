//! Checks that a launch's arguments are aligned and apart.

use super::{ALIGNMENT, Address, Buffer, DeviceError, Result, View};
use crate::kernel::{Kernel, Operation};

impl Kernel {
    /// Checks all but the bounds of a valid kernel's arguments, which only their device knows.
    pub(crate) fn check_arguments(&self, arguments: &[Address]) -> Result<()> {
        let invalid = |fault: String| {
            Err(DeviceError::Invalid(format!("{fault}, in {self:?} at {arguments:?}")))
        };
        let count = self.operands().count();
        if arguments.len() != count {
            return invalid(format!("{count} arguments are needed"));
        }
        if let Operation::Pair(fused) = &self.operation {
            return fused.parts().iter().try_for_each(|(part, operands)| {
                part.check_arguments(&Vec::from_iter(operands.iter().map(|&at| arguments[at])))
            });
        }
        if let Some(number) = arguments.iter().position(|at| at.offset % ALIGNMENT != 0) {
            return invalid(format!("argument {number} is not aligned to {ALIGNMENT} bytes"));
        }
        let placed: Vec<_> = self.operands().zip(arguments).map(Placed::new).collect();
        let inputs = self.inputs.len();
        let overwritable =
            inputs - self.operation.with_rules(|rules| rules.overwritable(inputs))..inputs;
        for output in inputs..count {
            for other in 0..output {
                let in_place = overwritable.contains(&other) && placed[output].is(placed[other]);
                if !in_place && !placed[output].avoids(placed[other]) {
                    return invalid(format!("arguments {other} and {output} overlap"));
                }
            }
        }
        Ok(())
    }
}

/// A view, and the byte at which its first element lies.
#[derive(Clone, Copy)]
struct Placed<'a> {
    view: &'a View,
    buffer: Buffer,
    start: usize,
}

impl<'a> Placed<'a> {
    fn new((view, &Address { buffer, offset }): (&'a View, &Address)) -> Placed<'a> {
        Placed { view, buffer, start: offset.saturating_add(view.byte_range().start) }
    }

    /// The length and the stride in bytes of each axis that has more than one element.
    fn axes(self) -> impl Iterator<Item = (usize, usize)> {
        let long = self.view.axes().filter(|&(length, _)| length > 1);
        long.map(move |(length, stride)| (length, stride * self.view.dtype.size()))
    }

    fn is(self, other: Placed) -> bool {
        (self.buffer, self.start, self.view.dtype) == (other.buffer, other.start, other.view.dtype)
            && self.axes().eq(other.axes())
    }

    /// Whether the two provably share no byte: one ends before the other starts, or, like two
    /// slices of one tensor, they keep to different parts of some repeating pitch.
    fn avoids(self, other: Placed) -> bool {
        if self.start > other.start {
            return other.avoids(self);
        }
        let distance = other.start - self.start;
        let interleave = |pitch: usize| {
            let shift = distance % pitch;
            self.width(pitch) <= shift && shift + other.width(pitch) <= pitch
        };
        self.buffer != other.buffer
            || distance >= self.view.byte_range().len()
            || (self.axes().chain(other.axes())).any(|(_, pitch)| pitch > 0 && interleave(pitch))
            || (self.axes().eq(other.axes()) && self.nests_with(other, distance))
    }

    /// Whether this view and a like one further on form one view, of which each axis steps over all
    /// the finer ones.
    fn nests_with(self, other: Placed, distance: usize) -> bool {
        let mut axes = Vec::from_iter(self.axes().chain([(2, distance)]));
        axes.sort_by_key(|&(_, stride)| stride);
        let element = self.view.dtype.size().max(other.view.dtype.size());
        let span = axes.iter().try_fold(element, |span, &(length, stride)| {
            (stride >= span).then(|| span.saturating_add((length - 1) * stride))
        });
        span.is_some()
    }

    /// The bytes that the view spans when addresses are taken modulo `pitch`.
    fn width(self, pitch: usize) -> usize {
        let reach = self.axes().map(|(length, stride)| (length - 1) * (stride % pitch));
        reach.sum::<usize>() + self.view.dtype.size()
    }
}
