//! A server on loopback that answers as the hub does, until a test has it answer otherwise.

use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use percent_encoding::percent_decode_str;
use sha1::Sha1;
use sha2::{Digest, Sha256};

pub const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

#[derive(Clone, Debug)]
pub struct Request {
    pub is_head: bool,
    pub path: String,
    pub file: String,
    pub headers: HashMap<String, String>,
    /// Whether it came to the storage, a second port that serves the weights.
    pub at_storage: bool,
    /// How many like it came before.
    pub repeat: usize,
}

#[derive(Default)]
pub struct Reply {
    pub status: u16,
    pub headers: HashMap<&'static str, String>,
    pub body: Vec<u8>,
    /// Only so many bytes of the body are sent.
    pub cut: Option<usize>,
    /// It then stays connected, rather than hanging up.
    pub stalls: bool,
}

impl Reply {
    pub fn new(status: u16, headers: &[(&'static str, &str)]) -> Reply {
        let headers = headers.iter().map(|&(name, value)| (name, value.into())).collect();
        Reply { status, headers, ..Reply::default() }
    }
}

type Tamper = dyn Fn(&Request, &mut Reply) + Send + Sync;

/// Serves one folder's files under any model's name.
pub struct Hub {
    pub address: String,
    storage: String,
    folder: PathBuf,
    tamper: Box<Tamper>,
    requests: Mutex<Vec<Request>>,
}

impl Hub {
    pub fn start(
        folder: &Path,
        tamper: impl Fn(&Request, &mut Reply) + Send + Sync + 'static,
    ) -> Arc<Hub> {
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [address, storage] =
            listeners.each_ref().map(|it| format!("http://{}", it.local_addr().unwrap()));
        let (folder, tamper, requests) = (folder.into(), Box::new(tamper), Mutex::default());
        let hub = Arc::new(Hub { address, storage, folder, tamper, requests });
        for (listener, at_storage) in listeners.into_iter().zip([false, true]) {
            let hub = hub.clone();
            std::thread::spawn(move || {
                for stream in listener.incoming() {
                    let hub = hub.clone();
                    std::thread::spawn(move || hub.serve(stream.unwrap(), at_storage));
                }
            });
        }
        hub
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// Where each request to the storage asked to start.
    pub fn offsets(&self) -> Vec<usize> {
        self.requests().iter().filter(|it| it.at_storage).map(Request::offset).collect()
    }

    fn serve(&self, mut stream: TcpStream, at_storage: bool) {
        let request = self.receive(&stream, at_storage);
        let mut reply = self.reply(&request);
        (self.tamper)(&request, &mut reply);
        let Reply { status, mut headers, body, cut, stalls } = reply;
        headers
            .extend([("connection", "close".into()), ("content-length", body.len().to_string())]);
        let headers: String =
            headers.iter().map(|(name, it)| format!("{name}: {it}\r\n")).collect();
        let length = if request.is_head { 0 } else { body.len().min(cut.unwrap_or(usize::MAX)) };
        let head = format!("HTTP/1.1 {status} Mock\r\n{headers}\r\n");
        // The app may have been killed.
        let _ = stream.write_all(&[head.as_bytes(), &body[..length]].concat());
        if stalls {
            let _ = stream.read(&mut [0]);
        }
    }

    fn receive(&self, stream: &TcpStream, at_storage: bool) -> Request {
        let mut lines = BufReader::new(stream).lines().map(Result::unwrap);
        let first = lines.next().unwrap();
        let (is_head, path) =
            (first.starts_with("HEAD"), first.split(' ').nth(1).unwrap().to_owned());
        let headers = lines.map_while(|line| {
            line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        });
        let headers = headers.collect();
        let (_, file) = path.split_once("/resolve/").unwrap().1.split_once('/').unwrap();
        let file = String::from_utf8(percent_decode_str(file).collect()).unwrap();
        let mut all = self.requests.lock().unwrap();
        let is_alike =
            |it: &&Request| (it.is_head, it.at_storage, &it.file) == (is_head, at_storage, &file);
        let repeat = all.iter().filter(is_alike).count();
        let request = Request { is_head, path, file, headers, at_storage, repeat };
        all.push(request.clone());
        request
    }

    fn reply(&self, request: &Request) -> Reply {
        let commit = ("x-repo-commit", COMMIT);
        let Ok(bytes) = fs::read(self.folder.join(&request.file)) else {
            return Reply::new(404, &[commit, ("x-error-code", "EntryNotFound")]);
        };
        let (size, start) = (bytes.len(), request.offset());
        if request.file.ends_with(".safetensors") && !request.at_storage {
            let hash = format!("\"{:x}\"", Sha256::digest(&bytes));
            let (location, size) = (format!("{}{}", self.storage, request.path), size.to_string());
            let linked = [("x-linked-etag", &*hash), ("x-linked-size", &size)];
            return Reply::new(302, &[commit, ("location", &location), linked[0], linked[1]]);
        }
        let id = Sha1::new_with_prefix(format!("blob {size}\0")).chain_update(&bytes).finalize();
        let reply = match start {
            0 if request.at_storage => Reply::new(200, &[("etag", "\"of-the-storage\"")]),
            0 => Reply::new(200, &[commit, ("etag", &format!("W/\"{id:x}\""))]),
            _ if start >= size => return Reply::new(416, &[]),
            _ => {
                Reply::new(206, &[("content-range", &format!("bytes {start}-{}/{size}", size - 1))])
            }
        };
        Reply { body: bytes[start..].into(), ..reply }
    }
}

impl Request {
    fn offset(&self) -> usize {
        let start = |range: &String| range["bytes=".len()..].trim_end_matches('-').parse().unwrap();
        self.headers.get("range").map_or(0, start)
    }

    pub fn token(&self) -> Option<&str> {
        self.headers.get("authorization").map(|value| value.strip_prefix("Bearer ").unwrap())
    }
}
