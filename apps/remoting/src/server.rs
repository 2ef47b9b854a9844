//! `xrun-remoting server`: lends this machine's device to clients until it is killed.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use xrun_cli::{Hardware, say};
use xrun_link::Config;
use xrun_remote::Server;

use crate::benchmark::open_local;

#[derive(clap::Args)]
pub struct Arguments {
    /// The address, in place of NETWORK_CONFIG's. Any but loopback needs NETWORK_TOKEN
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// The device to lend
    #[arg(long, default_value = "auto")]
    device: Hardware,
    /// Serve the CUDA calls of programs under `run`, which run their own code on the GPU, and not the apps
    #[arg(long, conflicts_with = "device")]
    cuda_api: bool,
    /// A folder with NVIDIA's libraries, in place of those of the python3 on PATH. May be repeated
    #[arg(long, value_name = "DIR", requires = "cuda_api")]
    cuda_libraries: Vec<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let config = Config::for_server(arguments.listen.as_deref())?;
    if arguments.cuda_api {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        return crate::forwarding::serve(&config, &arguments.cuda_libraries);
        #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
        anyhow::bail!("--cuda-api needs Linux with glibc");
    }
    let server = Server::bind(&config)?;
    // This shows at once whether the device works, and keeps a GPU's context between clients.
    let device = open_local(arguments.device)?;
    say(format_args!("{}: listening on {}", device.name(), server.place()))?;
    server.run(|| open_local(arguments.device), log)
}

/// Clients are served even if nobody reads this.
pub fn log(line: &str) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}
