use xrun_engine::device::Device;
use xrun_engine::kernel::{Kernel, Operation};
use xrun_link::{Channel, LinkError, Wait};

use super::samples::{frame, kernels, later_kernels, mutate, session};
use super::{SHM, Served};
use crate::client::connection::greet;
use crate::message::{Answer, Call, Query, Reply, Request, decode, encode};

/// Sends messages and then a query. Gives the replies, up to that to the query.
fn exchange(channel: &mut dyn Channel, messages: &[Vec<u8>]) -> Result<Vec<Reply>, LinkError> {
    let last = encode(&Request { waits: true, call: Call::Ask(Query::Name) }, Vec::new());
    messages.iter().chain([&last]).try_for_each(|message| channel.send(message, &[]))?;
    channel.flush()?;
    let mut replies = Vec::new();
    let mut names = messages.iter().filter(|&message| message.starts_with(&last)).count() + 1;
    while names > 0 {
        let (reply, _) = decode(channel.receive(Wait::WhilePeerLives)?).unwrap();
        names -= usize::from(matches!(reply, Ok(Answer::Name(_))));
        replies.push(reply);
    }
    Ok(replies)
}

#[test]
fn a_session_of_damaged_calls_ends_in_errors_and_never_in_a_panic() {
    let served = Served::new(&format!("{SHM}\nbuf_size = 8192"));
    let kernels = [kernels(), later_kernels()].concat();
    let rounds = std::env::var("MUTATION_ROUNDS").map_or(400, |text| text.parse().unwrap());
    let (mut refused, mut dropped) = (0, 0);
    for seed in 0..rounds {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let mut messages: Vec<_> =
            session(&kernels[seed % kernels.len()]).iter().map(frame).collect();
        let is_intact = seed < kernels.len();
        if !is_intact {
            // The kernel has most of what can be wrong.
            let victim = if random.bool() { 3 } else { random.usize(..messages.len()) };
            (0..random.usize(1..=2)).for_each(|_| mutate(&mut messages[victim], &mut random));
            messages.retain(|message| !message.is_empty());
        }

        let outcome = exchange(&mut *greet(&served.config).unwrap().0, &messages);
        let end = served.departure();
        match outcome {
            Ok(replies) => {
                let fault = replies.iter().find(|reply| reply.is_err());
                assert!(!is_intact || fault.is_none(), "seed {seed}: {fault:?}");
                assert!(end.ends_with("left"), "seed {seed}: {end}");
                refused += usize::from(fault.is_some());
            }
            Err(_) => {
                assert!(!is_intact && end.contains("makes no sense"), "seed {seed}: {end}");
                dropped += 1;
            }
        }
    }
    assert!(refused > rounds / 10 && dropped > rounds / 10, "{refused} and {dropped}");
}

/// Makes every axis of one length vast, and keeps the views dense, so that the kernel stays valid.
fn stretch(kernel: &mut Kernel, from: usize, to: usize) {
    if let Operation::Pair(pair) = &mut kernel.operation {
        stretch(&mut pair.first, from, to);
        stretch(&mut pair.second, from, to);
    }
    for view in kernel.inputs.iter_mut().chain(&mut kernel.outputs) {
        let mut pitch = 1_usize;
        for (length, stride) in view.shape.iter_mut().zip(&mut view.strides).rev() {
            *length = if *length == from { to } else { *length };
            if *stride != 0 {
                (*stride, pitch) = (pitch, pitch.saturating_mul(*length));
            }
        }
    }
}

#[test]
fn preparing_a_valid_kernel_of_vast_sizes_succeeds_or_runs_out_of_memory() {
    let (mut remote, mut valid) = (Served::new("opt_shadow_desc = false").client(), 0);
    let samples = [kernels(), later_kernels()].concat();
    for (sample, from) in samples.iter().flat_map(|it| (1..=5).map(move |from| (it, from))) {
        for to in [1 << 40, 1 << 46, (1 << 50) + 2] {
            let mut kernel = sample.clone();
            stretch(&mut kernel, from, to);
            if kernel != *sample && kernel.validate().is_ok() {
                valid += 1;
                let error = remote.prepare_kernels(std::slice::from_ref(&kernel)).err();
                let is_fine = error.as_ref().is_none_or(|it| it.is_out_of_memory());
                assert!(is_fine, "{error:?}: {kernel:?}");
            }
        }
    }
    assert!(valid > 30, "{valid}");
}
