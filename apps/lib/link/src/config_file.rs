//! The file that `NETWORK_CONFIG` names. Its keys are those of PhoenixOS-Remoting.

use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;

use crate::{Config, Emulation, Endpoint, Switches, Transport, endpoint::HostPort};

/// Leaves room for the rest of a Unix socket's name.
const MOST_NAME_BYTES: usize = 64;
const LEAST_BUFFER_BYTES: u64 = 64;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[allow(dead_code, reason = "upstream's files have keys that are only accepted")]
struct File {
    comm_type: Option<Spanned<String>>,
    receiver_socket: Option<HostPort>,
    daemon_socket: Option<HostPort>,
    ctos_channel_name: Option<Spanned<String>>,
    buf_size: Option<Spanned<f64>>,
    emulator: bool,
    rtt: Option<Spanned<f64>>,
    bandwidth: Option<Spanned<f64>>,
    opt_async_api: Option<bool>,
    opt_shadow_desc: Option<bool>,
    opt_local: Option<bool>,
    // One connection carries both directions and there is no RDMA, so these have no use here.
    sender_socket: IgnoredAny,
    stoc_channel_name: IgnoredAny,
    stos_channel_name: IgnoredAny,
    ctoc_channel_name: IgnoredAny,
    clocal_channel_name: IgnoredAny,
    device_name: IgnoredAny,
    device_port: IgnoredAny,
}

/// A byte offset in the file, and what is wrong there.
type Mistake = (usize, String);

pub fn parse(text: &str) -> Result<Config, Mistake> {
    let file = toml::from_str::<File>(text);
    file.map_err(|error| (error.span().map_or(0, |span| span.start), error.message().into()))?
        .config()
}

impl File {
    fn config(self) -> Result<Config, Mistake> {
        let transport = setting(self.comm_type, "shm".into(), |name| match name.as_str() {
            "shm" => Ok(Transport::SharedMemory),
            "tcp" => Ok(Transport::Tcp),
            "rdma" => Err(r#"RDMA is not supported; use "tcp", or "shm" with `emulator = true`"#),
            _ => Err(r#"`comm_type` must be "shm" or "tcp""#),
        })?;
        let name = setting(self.ctos_channel_name, "/ctos".into(), |name| {
            let fits = name.len() <= MOST_NAME_BYTES;
            fits.then_some(name).ok_or("`ctos_channel_name` may have at most 64 bytes")
        })?;
        let ring_bytes = setting(self.buf_size, f64::MAX, |bytes| {
            let bytes = bytes as u64;
            (bytes >= LEAST_BUFFER_BYTES).then_some(bytes).ok_or("`buf_size` must be 64 or more")
        })?;
        let round_trip = setting(self.rtt, 0.0, |milliseconds| {
            let time = Duration::try_from_secs_f64(milliseconds / 1e3).ok();
            time.filter(|&time| time <= Emulation::LONGEST_ROUND_TRIP)
                .ok_or("`rtt` must be from 0 to 10000 milliseconds")
        })?;
        let bits_per_second = setting(self.bandwidth, f64::INFINITY, |rate| {
            let flows = rate >= Emulation::LEAST_BITS_PER_SECOND;
            flows.then_some(rate).ok_or("`bandwidth` is in bit/s and must be 1000 or more")
        })?;
        let address = self.receiver_socket.or(self.daemon_socket).unwrap_or_default();
        Ok(Config {
            endpoint: Endpoint { transport, address, name, ring_bytes },
            emulation: self.emulator.then_some(Emulation { round_trip, bits_per_second }),
            switches: Switches {
                async_api: self.opt_async_api.unwrap_or(true),
                shadow_desc: self.opt_shadow_desc.unwrap_or(true),
                local: self.opt_local.unwrap_or(true),
            },
            token: None,
        })
    }
}

fn setting<Written, Meant>(
    written: Option<Spanned<Written>>,
    default: Written,
    interpret: impl FnOnce(Written) -> Result<Meant, &'static str>,
) -> Result<Meant, Mistake> {
    let (offset, value) = written.map_or((0, default), |it| (it.span().start, it.into_inner()));
    interpret(value).map_err(|problem| (offset, problem.into()))
}
