//! `xrun-remoting server`: lends this machine's device to clients until it is killed.

use std::io::Write;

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
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let server = Server::bind(&Config::for_server(arguments.listen.as_deref())?)?;
    // This shows at once whether the device works, and keeps a GPU's context between clients.
    let device = open_local(arguments.device)?;
    say(format_args!("{}: listening on {}", device.name(), server.place()))?;
    // Clients are served even if nobody reads the log.
    let log = |line: &str| _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
    server.run(|| open_local(arguments.device), log)
}
