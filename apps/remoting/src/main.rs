//! `xrun-remoting`: GPT-2, BERT, Stable Diffusion and ResNet-18 on a local or a remote device, the
//! server that lends one, and `run`, which gives that server's GPU to any program.

mod benchmark;
mod bert;
mod diffusion;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod forwarding;
mod gpt2;
mod resnet;
mod server;
mod source;

use std::process::ExitCode;

use clap::Parser;

/// Runs models on this machine's device or, with NETWORK_CONFIG set, on a server's.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Lend this machine's GPU, or its CPU, to clients
    Server(server::Arguments),
    /// Run an unmodified program, such as a PyTorch script, on the GPU of a server with --cuda-api
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    Run(forwarding::Arguments),
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[command(name = forwarding::WORKER, hide = true)]
    Worker,
    /// Continue a text with GPT-2, greedily
    Gpt2(gpt2::Arguments),
    /// Fill in each [MASK] of a text with BERT
    Bert(bert::Arguments),
    /// Draw a prompt with Stable Diffusion v1
    StableDiffusion(diffusion::Arguments),
    /// Train ResNet-18 on CIFAR-10's files, and write a checkpoint
    ResnetTrain(resnet::Training),
    /// Classify the test images with a checkpoint of resnet-train
    ResnetInfer(resnet::Arguments),
}

fn main() -> ExitCode {
    xrun_cli::exit(match Command::parse() {
        Command::Server(arguments) => server::run(&arguments),
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        Command::Run(arguments) => return forwarding::run(&arguments),
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        Command::Worker => forwarding::work(),
        Command::Gpt2(arguments) => gpt2::run(&arguments),
        Command::Bert(arguments) => bert::run(&arguments),
        Command::StableDiffusion(arguments) => diffusion::run(&arguments),
        Command::ResnetTrain(arguments) => resnet::train(&arguments),
        Command::ResnetInfer(arguments) => resnet::infer(&arguments),
    })
}
