//! Downloads, from a server here that answers as the hub does.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;

use xrun_testing::succeed;

use crate::{app, fixture, refuses, result};

const COMMIT: &str = "0123abcd";

/// Serves the tiny models as `tiny/NAME`. `moved/NAME` redirects there, `private/NAME` needs a
/// token, and `cut/NAME` hangs up in the middle of the weights.
fn start_hub() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(|stream| answer(stream.unwrap())));
    address
}

fn answer(mut stream: TcpStream) {
    let lines = BufReader::new(&stream).lines().map(Result::unwrap);
    let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let [method, "", owner, model, "resolve", revision, file, ..] =
        request[0].split([' ', '/']).collect::<Vec<_>>()[..]
    else {
        panic!("{request:?}")
    };
    let has_token = request.iter().any(|line| line.ends_with(": Bearer secret"));
    let commit = format!("x-repo-commit: {COMMIT}");
    let (status, mut body) = match (owner, fs::read(fixture(model).join(file))) {
        ("moved", _) => {
            (format!("307 Moved\r\nlocation: /tiny/{model}/resolve/{revision}/{file}"), vec![])
        }
        ("private", _) if !has_token => ("401 Unauthorized".into(), vec![]),
        (_, Ok(bytes)) => (format!("200 OK\r\n{commit}\r\netag: \"hash-{file}\""), bytes),
        (_, Err(_)) => (format!("404 Not Found\r\n{commit}"), vec![]),
    };
    let length = body.len();
    match (method, owner, file) {
        ("HEAD", ..) => body.clear(),
        (_, "cut", "model.safetensors") => body.truncate(length / 2),
        _ => {}
    }
    let head =
        format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n");
    stream.write_all(&[head.as_bytes(), &body].concat()).unwrap();
}

fn from_hub(name: &str, hub: &str, home: &Path) -> Command {
    let mut command = app(name.split_once('/').unwrap().1, 1, name);
    command.env_clear().env("HF_ENDPOINT", hub).env("HF_HOME", home);
    command.args(["--prompt", "the [MASK]", "--device", "cpu"]);
    command
}

#[test]
fn a_model_is_fetched_into_the_usual_cache_and_then_works_offline() {
    let (hub, home) = (start_hub(), tempfile::tempdir().unwrap());
    let bert = || from_hub("moved/bert", &hub, home.path());
    refuses(bert().env("HF_HUB_OFFLINE", "1"), &["config.json", "HF_HUB_OFFLINE", "MODEL_PATH"]);
    let local = result(&succeed(app("bert", 1, fixture("bert")).args(["--prompt", "the [MASK]"])));
    assert_eq!(result(&succeed(&mut bert())), local);
    let cached = home.path().join("hub/models--moved--bert");
    fs::remove_dir_all(cached.join(".no_exist")).unwrap();
    assert_eq!(result(&succeed(bert().env("HF_HUB_OFFLINE", "1"))), local);

    assert_eq!(fs::read_to_string(cached.join("refs/main")).unwrap(), COMMIT);
    let link = fs::read_link(cached.join("snapshots").join(COMMIT).join("config.json")).unwrap();
    assert_eq!(link, Path::new("../../blobs/hash-config.json"));
}

#[test]
fn a_private_model_asks_for_a_token_and_takes_one() {
    let (hub, home) = (start_hub(), tempfile::tempdir().unwrap());
    let gpt2 = || from_hub("private/gpt2", &hub, home.path());
    refuses(&mut gpt2(), &["private/gpt2", "401", "HF_TOKEN"]);
    let cache = home.path().join("elsewhere");
    succeed(gpt2().env("HF_TOKEN", "secret").env("HF_HUB_CACHE", &cache));
    assert!(cache.join("models--private--gpt2/blobs/hash-model.safetensors").exists());
}

#[test]
fn a_broken_download_never_counts_as_cached() {
    let (hub, home) = (start_hub(), tempfile::tempdir().unwrap());
    for _ in 0..2 {
        refuses(&mut from_hub("cut/gpt2", &hub, home.path()), &["cannot fetch model.safetensors"]);
    }
}
