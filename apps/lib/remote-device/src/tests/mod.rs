//! Clients against servers on threads of this process.

mod admission;
mod failures;
mod forwarding;
mod mutations;
pub mod samples;
mod spy;

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use xrun_engine::device::{Address, Buffer, Device, Result};
use xrun_link::Config;

use crate::{Remote, Server};
use spy::Spy;

const SHM: &str = "comm_type = 'shm'";
const TCP: &str = "comm_type = 'tcp'";
const ALL_OFF: &str = "opt_async_api = false\nopt_shadow_desc = false\nopt_local = false";

fn parse(text: &str) -> Config {
    Config::parse(text, "network.toml".as_ref()).unwrap()
}

/// A config that no other test's server has.
fn own_config(text: &str) -> Config {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let name = format!("/test-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
    parse(&format!("receiver_socket = '127.0.0.1:0'\nctos_channel_name = '{name}'\n{text}"))
}

struct Served {
    config: Config,
    log: Mutex<Receiver<String>>,
}

impl Served {
    fn new(text: &str) -> Served {
        Served::with(own_config(text), || Ok(Box::new(Spy::new())))
    }

    fn with(mut config: Config, open: fn() -> Result<Box<dyn Device>>) -> Served {
        let (server, (lines, log)) = (Server::bind(&config).unwrap(), channel());
        config.endpoint = server.listener.endpoint.clone();
        std::thread::spawn(move || server.run(open, |line| _ = lines.send(line.to_owned())));
        Served { config, log: log.into() }
    }

    fn client(&self) -> Remote {
        Remote::connect(&self.config).unwrap()
    }

    /// What the log says of the next client to go.
    fn departure(&self) -> String {
        let log = self.log.lock().unwrap();
        let mut lines =
            std::iter::repeat_with(|| log.recv_timeout(Duration::from_secs(60)).unwrap());
        lines.find(|line| !line.contains("connected from")).unwrap()
    }
}

fn start(buffer: Buffer) -> Address {
    Address { buffer, offset: 0 }
}

fn contents(device: &mut dyn Device, buffer: Buffer, length: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0x55; length];
    device.read(start(buffer), &mut bytes).map(|()| bytes)
}
