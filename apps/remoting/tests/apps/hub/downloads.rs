//! Downloads from a hub that is busy, breaks off or sends the wrong bytes.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::sync::Barrier;
use std::time::Duration;

use sha2::{Digest, Sha256};
use xrun_testing::finish;

use super::*;
use crate::refuses;

fn hash() -> String {
    format!("{:x}", Sha256::digest(weights()))
}

fn partial() -> String {
    format!("{CACHED}/blobs/{}.xrun.incomplete", hash())
}

#[track_caller]
fn assert_no_weights(home: &Folder) {
    assert!(!home.path(&snapshot(WEIGHTS)).is_symlink() && !blobs(home).contains(&hash()));
}

/// Starts the app, and waits until it prints these words.
fn start_until(command: &mut Command, words: &str) -> Child {
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains(words)), "no `{words}`");
    child
}

#[test]
fn a_busy_hub_is_asked_again_after_the_pause_that_it_names() {
    let hub = gpt2_hub(|request, reply| {
        *reply = match (&*request.file, request.is_head, request.at_storage, request.repeat) {
            ("config.json", true, _, 0) => {
                Reply::new(429, &[("ratelimit", "\"resolvers\";r=0;t=1")])
            }
            ("config.json", false, _, 0) => Reply::new(500, &[("ratelimit", "\"api\";r=9;t=99")]),
            (WEIGHTS, true, _, 0..5) => Reply::new(503, &[("retry-after", "0")]),
            (WEIGHTS, _, true, 0) => Reply::new(502, &[("retry-after", "0")]),
            _ => return,
        }
    });
    let home = Folder::empty();
    let (_, _, stderr) = finish(&mut gpt2(&hub, &home));
    for (status, seconds) in [(429, 2), (500, 1), (503, 0), (502, 0)] {
        let words = format!("answers {status}; trying again in {seconds} s");
        assert!(stderr.contains(&words), "{stderr}");
    }
    assert_whole(&home);
}

#[test]
fn a_hub_that_stays_busy_or_asks_for_too_long_a_pause_is_given_up() {
    for (pause, words, requests) in [("0", "the last of 6 tries", 6), ("3600", "for 3600 s", 1)] {
        let hub = gpt2_hub(move |_, reply| *reply = Reply::new(429, &[("retry-after", pause)]));
        refuses(&mut gpt2(&hub, &Folder::empty()), &["config.json", "answers 429", words]);
        assert_eq!(hub.requests().len(), requests);
    }
}

#[test]
fn a_refused_connection_is_tried_again_only_once_the_hub_has_answered() {
    // The near end of a connection is a port of our own on which nothing listens.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let near_end = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let closed = format!("http://{}", near_end.local_addr().unwrap());
    let storage = closed.clone();
    let hub = gpt2_hub(move |request, reply| {
        if request.file == "config.json" && !request.is_head && request.repeat == 0 {
            *reply = Reply::new(302, &[("location", &storage)]);
        }
    });
    let home = Folder::empty();
    let (status, _, stderr) = finish(gpt2(&hub, &home).env("HF_ENDPOINT", closed));
    assert!(status == Some(1) && stderr.contains("does not answer"), "{stderr}");
    assert!(stderr.contains("MODEL_PATH") && !stderr.contains("trying again"), "{stderr}");

    let (_, _, stderr) = finish(&mut gpt2(&hub, &home));
    assert!(stderr.contains("trying again in 1 s"), "{stderr}");
    assert_whole(&home);
}

#[test]
fn a_download_that_keeps_breaking_off_or_stalls_is_resumed() {
    let hub = gpt2_hub(|request, reply| {
        if request.at_storage {
            (reply.cut, reply.stalls) = (Some(6000), request.repeat == 1);
        }
    });
    let home = Folder::empty();
    succeed(gpt2(&hub, &home).env("HF_HUB_DOWNLOAD_TIMEOUT", "2"));
    assert_whole(&home);
    let mut offsets = hub.offsets();
    // A slow machine may time out on other requests too.
    offsets.dedup();
    assert_eq!(offsets, Vec::from_iter((0..weights().len()).step_by(6000)));
}

#[test]
fn a_server_that_cannot_resume_sends_the_file_from_its_start() {
    let hub = gpt2_hub(|request, reply| {
        if request.at_storage {
            let cut = (request.repeat == 0).then_some(6000);
            *reply = Reply { body: weights(), cut, ..Reply::new(200, &[]) };
        }
    });
    let home = Folder::empty();
    succeed(&mut gpt2(&hub, &home));
    assert_whole(&home);
    assert_eq!(hub.offsets(), [0, 6000]);
}

#[test]
fn a_killed_download_leaves_no_blob_and_a_waiting_process_resumes_it() {
    let hub = gpt2_hub(|request, reply| {
        if request.at_storage && request.repeat == 0 {
            (reply.cut, reply.stalls) = (Some(6000), true);
        }
    });
    let home = Folder::empty();
    let mut first = gpt2(&hub, &home);
    let mut first = start_until(first.env("HF_HUB_DOWNLOAD_TIMEOUT", "600"), WEIGHTS);
    while !home.path(&partial()).metadata().is_ok_and(|file| file.len() == 6000) {
        assert!(first.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(10));
    }
    let mut second = start_until(&mut gpt2(&hub, &home), "waiting for another download");
    assert_no_weights(&home);
    first.kill().and_then(|()| first.wait()).unwrap();
    assert!(second.wait().unwrap().success());
    assert_whole(&home);
    assert_eq!(hub.offsets(), [0, 6000]);
}

#[test]
fn a_download_by_python_is_waited_for_and_not_repeated() {
    let (hub, home) = (gpt2_hub(|_, _| ()), Folder::empty());
    let name = format!("hub/.locks/models--tiny--model/{}.lock", hash());
    let lock = File::open(home.write(&name, "").path(&name)).unwrap();
    lock.lock().unwrap();
    let mut app = start_until(&mut gpt2(&hub, &home), "waiting for another download");
    home.write(&format!("{CACHED}/blobs/{}", hash()), weights());
    lock.unlock().unwrap();
    assert!(app.wait().unwrap().success());
    assert_whole(&home);
    assert!(hub.offsets().is_empty());
}

#[test]
fn processes_that_download_at_once_with_no_locks_leave_a_whole_file() {
    let all_asking = Barrier::new(3);
    let hub = gpt2_hub(move |request, _| _ = request.at_storage.then(|| all_asking.wait()));
    let home = Folder::empty();
    home.write("hub/.locks", "a file, so that no lock can be taken");
    std::thread::scope(|threads| {
        for _ in 0..3 {
            threads.spawn(|| succeed(&mut gpt2(&hub, &home)));
        }
    });
    assert_whole(&home);
}

#[test]
fn what_an_earlier_run_left_is_used_only_if_the_whole_has_the_hash() {
    let size = weights().len();
    for (left, offsets) in [
        (weights(), vec![size]),
        (vec![7; 100], vec![100, 0]),
        ([weights(), vec![7]].concat(), vec![size + 1, 0]),
    ] {
        let (hub, home) = (gpt2_hub(|_, _| ()), Folder::empty());
        succeed(&mut gpt2(&hub, home.write(&partial(), left)));
        assert_whole(&home);
        assert_eq!(hub.offsets(), offsets);
    }
}

#[test]
fn one_wrong_bit_keeps_a_file_of_git_or_of_lfs_out_of_the_cache() {
    for (file, kept) in [("tokenizer.json", 1), (WEIGHTS, 2)] {
        let hub = gpt2_hub(move |request, reply| {
            if let Some(last) = reply.body.last_mut().filter(|_| request.file == file) {
                *last ^= 1;
            }
        });
        let home = Folder::empty();
        refuses(&mut gpt2(&hub, &home), &[&format!("cannot fetch {file}"), "the hub's hash"]);
        assert!(!home.path(&snapshot(file)).is_symlink());
        assert_eq!(blobs(&home).len(), kept);
    }
}

#[test]
fn a_mirror_whose_etags_are_no_hashes_is_held_to_the_size() {
    let hub = gpt2_hub(|request, reply| {
        reply.headers.entry("x-linked-etag").and_modify(|etag| *etag = "opaque".into());
        reply.body.extend((request.at_storage && request.repeat == 0).then_some(0));
    });
    let home = Folder::empty();
    let (_, _, stderr) = finish(&mut gpt2(&hub, &home));
    assert!(stderr.contains("no hash to check model.safetensors against"), "{stderr}");
    assert_whole(&home);
}
