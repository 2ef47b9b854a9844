//! `xrun-remoting server`: lends this machine's device to clients until it is killed.

use std::io::Write;

use anyhow::Result;
use xrun_cli::Hardware;
use xrun_remote::{Config, Server};

use crate::device;

#[derive(clap::Args)]
pub struct Arguments {
    /// The address, in place of NETWORK_CONFIG's. Any but loopback needs NETWORK_TOKEN
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// The device to lend
    #[arg(long, default_value = "auto")]
    device: Hardware,
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    let server = Server::bind(&Config::for_server(arguments.listen.as_deref())?)?;
    // This shows at once whether the device works, and keeps a GPU's context between clients.
    let device = device::open(arguments.device)?;
    out.write_all(format!("{}: listening on {}\n", device.name(), server.place()).as_bytes())?;
    out.flush()?;
    // Clients are served even if nobody reads the log.
    let log = |line: &str| _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
    server.run(|| device::open(arguments.device), log)
}
