use std::time::Duration;

use crate::{Config, Emulation, Transport};

fn parse(text: &str) -> Config {
    Config::parse(text, "network.toml".as_ref()).unwrap()
}

#[test]
fn every_key_that_upstream_has_had_loads() {
    let config = parse(
        r#"
        comm_type = "tcp"
        sender_socket = "127.0.0.1:7001"
        receiver_socket = "gpu-box:7002"
        daemon_socket = "127.0.0.1:7003"
        device_name = "mlx5_0"
        device_port = 2
        ctos_channel_name = "/up"
        stoc_channel_name = "/down"
        stos_channel_name = "/a"
        ctoc_channel_name = "/b"
        clocal_channel_name = "/c"
        buf_size = 4000000000
        emulator = true
        rtt = 0.0002
        bandwidth = 10737418240.5
        opt_async_api = false
        opt_shadow_desc = true
        opt_local = false
        "#,
    );
    assert_eq!(config.endpoint.to_string(), "TCP gpu-box:7002");
    let link = Emulation { round_trip: Duration::from_nanos(200), bits_per_second: 10737418240.5 };
    assert_eq!(config.emulation, Some(link));
    assert_eq!(link.to_string(), "0.2 µs round trip and 10.737418 Gbit/s");
    let switches = config.switches;
    assert_eq!([switches.async_api, switches.shadow_desc, switches.local], [false, true, false]);
}

#[test]
fn missing_keys_have_defaults_and_numbers_may_be_whole() {
    let config = parse("\u{feff}rtt = 1\r\nbandwidth = 1073741824\r\n");
    assert_eq!((config.endpoint.transport, config.emulation), (Transport::SharedMemory, None));
    assert!(config.switches.async_api && config.switches.shadow_desc && config.switches.local);
    assert_eq!(parse("comm_type = 'tcp'").endpoint.to_string(), "TCP 127.0.0.1:8002");
    assert_eq!(parse("daemon_socket = '[::1]:9'").endpoint.address.to_string(), "[::1]:9");
}

#[test]
fn a_mistake_is_named_with_its_file_and_line() {
    for (line, problem) in [
        ("comm_type = 'rdma'", "RDMA is not supported"),
        ("comm_type = 'udp'", r#"`comm_type` must be "shm" or "tcp""#),
        ("comm_type = shm", "must be quoted"),
        ("opt_asnyc_api = true", "unknown field `opt_asnyc_api`, expected one of"),
        ("opt_local = 'yes'", "expected a boolean"),
        ("receiver_socket = '8002'", "`8002` is not HOST:PORT"),
        ("receiver_socket = 'box:80000'", "is not HOST:PORT"),
        ("buf_size = -4e9", "`buf_size` must be 64 or more"),
        ("buf_size = 0", "`buf_size` must be 64 or more"),
        ("rtt = -1", "`rtt` must be from 0 to 10000 milliseconds"),
        ("rtt = nan", "`rtt` must be"),
        ("bandwidth = 100", "`bandwidth` is in bit/s"),
        ("bandwidth = nan", "`bandwidth` is in bit/s"),
        (&format!("ctos_channel_name = '{}'", "x".repeat(65)), "at most 64 bytes"),
    ] {
        let text = format!("# a comment\nemulator = false\n{line}\n");
        let error = Config::parse(&text, "net.toml".as_ref()).err().unwrap().to_string();
        assert!(error.starts_with("net.toml:3: ") && error.contains(problem), "{error}");
    }
}
