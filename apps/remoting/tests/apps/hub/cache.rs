//! What is written to the cache, and how far it goes without the hub.

use std::path::Path;

use serde_json::json;
use xrun_testing::finish;

use super::*;
use crate::{copy_of, refuses, result};

#[path = "../../diffusion/model.rs"]
#[expect(dead_code, reason = "one pipeline is enough here")]
mod diffusion;

/// A cache with a model's files, and no note of those that it lacks.
fn cache_of(model: &Path) -> Folder {
    let home = Folder::empty();
    home.write(&format!("{CACHED}/refs/main"), COMMIT);
    fs::create_dir(home.path(CACHED).join("snapshots")).unwrap();
    succeed(Command::new("cp").arg("-R").arg(model).arg(home.path(&snapshot(""))));
    home
}

#[test]
fn a_model_is_fetched_into_python_s_layout_and_then_works_offline() {
    let (hub, home) = (Hub::start(&fixture("bert"), |_, _| ()), Folder::empty());
    let bert = || from_hub("bert", &hub, &home);
    for variable in ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"] {
        refuses(bert().env(variable, "1"), &["config.json", variable, "MODEL_PATH"]);
    }
    assert!(hub.requests().is_empty());
    let local = result(&succeed(app("bert", 1, fixture("bert")).args(["--prompt", "the [MASK]"])));
    assert_eq!(result(&succeed(&mut bert())), local);
    assert_eq!(result(&succeed(bert().env("HF_HUB_OFFLINE", "1"))), local);

    assert_eq!(home.read(&format!("{CACHED}/refs/main")), COMMIT.as_bytes());
    assert_eq!(home.read(&format!("{CACHED}/.no_exist/{COMMIT}/{WEIGHTS}")), b"");
    // As `git hash-object` gives it.
    let blob = Path::new("../../blobs/e1f01ccc59a2b1facfe51befcb18ffbd6d764f21");
    assert_eq!(fs::read_link(home.path(&snapshot("config.json"))).unwrap(), blob);
}

#[test]
fn a_cached_model_makes_no_request_and_writes_nothing() {
    for name in ["gpt2", "bert"] {
        let (hub, home) = (gpt2_hub(|_, _| ()), cache_of(&fixture(name)));
        let before = listing(&home);
        succeed(&mut from_hub(name, &hub, &home));
        assert_eq!((hub.requests().len(), listing(&home)), (0, before));
    }
}

fn draw(hub: &Hub, home: &Folder) -> Command {
    let mut command = from_hub("stable-diffusion", hub, home);
    command.args(["--size", "4", "--steps", "1", "--output"]).arg(home.root());
    command
}

#[test]
fn a_cached_model_does_without_an_optional_file_if_the_hub_cannot_say() {
    let model = diffusion::with_older_tokeniser();
    let home = cache_of(model.root());
    let silent = Hub::start(model.root(), |_, _| std::thread::park());
    let busy = Hub::start(model.root(), |_, reply| *reply = Reply::new(429, &[]));
    for hub in [&silent, &busy] {
        let (status, _, stderr) = finish(draw(hub, &home).env("HF_HUB_ETAG_TIMEOUT", "1"));
        assert!(status == Some(0) && stderr.contains("using only the cached files"), "{stderr}");
    }
    assert_eq!(busy.requests().len(), 1);
    assert!(!home.path(CACHED).join(".no_exist").exists());

    let tree = json!({"format_version": 1, "files": {"model_index.json": {"size": 1}}});
    home.write(&format!("{CACHED}/trees/{COMMIT}.json"), tree.to_string());
    succeed(&mut draw(&busy, &home));
    assert_eq!(busy.requests().len(), 1);
}

#[test]
fn an_optional_file_is_fetched_if_the_hub_has_it_and_a_mark_that_cannot_be_written_is_no_error() {
    let (model, added) = (diffusion::with_older_tokeniser(), "tokenizer/added_tokens.json");
    let (hub, home) = (Hub::start(model.root(), |_, _| ()), cache_of(model.root()));
    let refs = || fs::metadata(home.path(CACHED).join("refs/main")).unwrap().modified().unwrap();
    let before = refs();
    home.write(&format!("{CACHED}/.no_exist"), "a file, where a folder would go");
    succeed(&mut draw(&hub, &home));
    model.write(added, "{}");
    succeed(&mut draw(&hub, &home));
    assert_eq!((home.read(&snapshot(added)), refs()), (b"{}".into(), before));
}

#[test]
fn only_the_hub_s_own_word_marks_a_file_as_missing() {
    let commit = ("x-repo-commit", COMMIT);
    for (headers, words) in [
        (vec![], "has no model.safetensors"),
        (vec![commit], "has no model.safetensors"),
        (vec![commit, ("x-error-code", "RevisionNotFound")], "remove this model's refs/main"),
        (vec![commit, ("x-error-code", "RepoNotFound")], "check the name"),
    ] {
        let hub = gpt2_hub(move |request, reply| {
            if request.file.starts_with(WEIGHTS) && request.repeat == 0 && request.is_head {
                *reply = Reply::new(404, &headers);
            }
        });
        let home = Folder::empty();
        refuses(&mut gpt2(&hub, &home), &[words]);
        assert!(!home.path(CACHED).join(".no_exist").exists());
        succeed(&mut gpt2(&hub, &home));
    }
}

#[test]
fn all_files_come_from_one_commit_even_if_python_moves_the_branch_meanwhile() {
    let home = Folder::empty();
    let branch = home.path(CACHED).join("refs/main");
    let moved = branch.clone();
    let hub = gpt2_hub(move |request, _| {
        if request.file == "tokenizer.json" {
            fs::write(&moved, "newer").unwrap();
        }
    });
    succeed(&mut gpt2(&hub, &home));
    assert!(hub.requests()[1..].iter().all(|request| request.path.contains(COMMIT)));
    assert_whole(&home);
    assert_eq!(fs::read(branch).unwrap(), b"newer");
    // This hub has only the older commit, whose files must not pass for the newer one's.
    refuses(&mut gpt2(&hub, &home), &["not newer", "refs/main"]);
}

#[test]
fn a_shard_may_have_any_name_inside_the_model() {
    let (model, index) = (copy_of("bert"), "model.safetensors.index.json");
    let (text, old) = (String::from_utf8(model.read(index)).unwrap(), "model-00001-of-00003");
    model.write("a b#?é.safetensors", model.read(&format!("{old}.safetensors")));
    let hub = Hub::start(model.root(), |_, _| ());
    model.write(index, text.replace(old, "a b#?é"));
    succeed(&mut from_hub("bert", &hub, &Folder::empty()));
    model.write(index, text.replace(old, "../a"));
    refuses(&mut from_hub("bert", &hub, &Folder::empty()), &["../a.safetensors", "outside it"]);
}
