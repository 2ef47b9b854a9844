use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use xrun_engine::device::Device;
use xrun_link::greeting::{Service, Verdict};
use xrun_link::{Channel, Config, LinkError, Timestamp, Token, Wait};

use super::spy::Spy;
use super::{SHM, Served, TCP, own_config, parse};
use crate::message::greeting::{PROTOCOL, VERSION};
use crate::message::{encode, post};
use crate::{Remote, Server};

const MAGIC: [u8; 4] = Service::Device.magic();
const DISPLACED: &str = "was dropped: it had yet to greet, and others were waiting";

fn refusal(config: &Config) -> String {
    Remote::connect(config).err().unwrap().to_string()
}

fn socket(served: &Served) -> TcpStream {
    TcpStream::connect(served.config.endpoint.to_string().trim_start_matches("TCP ")).unwrap()
}

/// What a client says of a server that answers its greeting with these bytes.
fn refusal_of_impostor(text: &str, answer: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let config = format!("{TCP}\nreceiver_socket = '{}'\n{text}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        stream.write_all(&answer).unwrap();
        let _ = stream.read_to_end(&mut Vec::new());
    });
    refusal(&parse(&config))
}

fn framed(message: &impl serde::Serialize) -> Vec<u8> {
    encode(&encode(message, Vec::new()), Vec::new())
}

#[test]
fn a_server_with_a_token_admits_only_those_who_know_it() {
    let mut config = own_config(TCP);
    config.token = Some(Token("sixteen-letters!".into()));
    let served = Served::with(config, || Ok(Box::new(Spy::new())));
    for wrong in [None, Some(""), Some("sixteen-letters"), Some("sixteen-letters?")] {
        let mut config = served.config.clone();
        config.token = wrong.map(|text| Token(text.into()));
        let error = refusal(&config);
        assert!(error.ends_with(": NETWORK_TOKEN is missing or wrong"), "{error}");
    }
    served.client().synchronize().unwrap();
}

#[test]
fn each_end_refuses_another_version() {
    let served = Served::new(SHM);
    let mut channel = served.config.endpoint.connect().unwrap();
    post(&mut channel, &(MAGIC, 99_u32), b"whatever a later greeting holds").unwrap();
    assert!(PROTOCOL.receive::<Verdict>(&mut channel).unwrap().is_err());
    let expected =
        format!("it speaks version 99 of the protocol, and this program version {VERSION}");
    assert_eq!(served.departure(), format!("client 1 was dropped: {expected}"));

    let error = refusal_of_impostor("", framed(&(MAGIC, 99_u32)));
    assert!(error.ends_with(&expected), "{error}");
}

#[test]
fn a_client_says_when_the_port_is_another_programs() {
    let page = [&b"HTTP/1.1 400 Bad Request\r\n\r\n"[..], &[b' '; 100]].concat();
    let error = refusal_of_impostor("", page);
    assert!(error.ends_with("it does not speak xrun-remoting's protocol"), "{error}");
}

#[test]
fn the_emulator_refuses_a_server_with_another_clock() {
    let error = refusal_of_impostor(
        "emulator = true",
        framed(&(MAGIC, VERSION, Verdict::Ok(Timestamp(1)))),
    );
    assert!(error.contains("the emulator needs both ends on one machine"), "{error}");
}

#[test]
fn clients_that_have_yet_to_greet_are_limited_in_size_time_and_number() {
    let served = Served::new(TCP);
    let mut talker = socket(&served);
    talker.write_all(&encode(&2000_u32, Vec::new())).unwrap();
    let end = served.departure();
    assert_eq!(end, "client 1 was dropped: it does not speak xrun-remoting's protocol");

    let mut admitted = served.client();
    let _mute: Vec<_> = (0..65).map(|_| socket(&served)).collect();
    assert_eq!(served.departure(), format!("client 3 {DISPLACED}"));
    admitted.synchronize().unwrap();
    for _ in 0..64 {
        assert!(served.departure().ends_with("was dropped: it has stopped answering"));
    }
    served.client().synchronize().unwrap();
}

#[test]
fn silent_connections_make_way_for_a_client_that_greets() {
    for text in [SHM, TCP] {
        let served = Served::new(text);
        let mut mute: Vec<_> = (0..70).map(|_| served.config.endpoint.connect().unwrap()).collect();
        let mut client = served.client();
        client.synchronize().unwrap();
        let departures = BTreeSet::from_iter((0..7).map(|_| served.departure()));
        assert!(departures.into_iter().eq((1..=7).map(|it| format!("client {it} {DISPLACED}"))));
        // Shared memory still carries the server's refusal.
        let end = (0..2).find_map(|_| mute[0].advance(Wait::WhilePeerLives).err());
        assert!(matches!(end, Some(LinkError::Closed)), "{end:?}");
    }
}

#[test]
fn two_servers_cannot_share_a_place() {
    for text in [SHM, TCP] {
        let error = Server::bind(&Served::new(text).config).err().unwrap().to_string();
        assert!(error.contains(" is in use; "), "{error}");
    }
}
