//! The hub's settings, its refusals, and where a token goes.

use super::*;
use crate::refuses;

#[test]
fn the_token_follows_redirects_on_the_hub_and_not_to_its_storage() {
    // The endpoint has a path, and each way to write a redirect is used once.
    let hub = gpt2_hub(|request, reply| {
        let Some(rest) = request.path.strip_prefix("/mirror/tiny/model/") else { return };
        let (host, path) = (&request.headers["host"], format!("/mirror/new/name/{rest}"));
        let location = match &*request.file {
            "config.json" => path,
            "tokenizer.json" => format!("//{host}{path}"),
            _ => format!("http://{host}{path}"),
        };
        *reply = Reply::new(307, &[("location", &location)]);
    });
    let (home, endpoint) = (Folder::empty(), format!("{}/mirror/", hub.address));
    succeed(gpt2(&hub, &home).env("HF_ENDPOINT", endpoint).env("HF_TOKEN", "secret"));
    assert_whole(&home);
    for request in hub.requests() {
        assert_eq!(request.token(), (!request.at_storage).then_some("secret"), "{request:?}");
        assert!(request.path.starts_with("/mirror/"), "{request:?}");
        assert_eq!(request.path.matches("/mirror").count(), 1, "{request:?}");
    }
}

#[test]
fn a_mirror_may_redirect_to_another_hub_which_gets_no_token() {
    let (other, home) = (gpt2_hub(|_, _| ()), Folder::empty());
    let address = other.address.clone();
    let mirror = gpt2_hub(move |request, reply| {
        *reply = Reply::new(308, &[("location", &format!("{address}{}", request.path))]);
    });
    succeed(gpt2(&mirror, &home).env("HF_TOKEN", "secret"));
    assert_whole(&home);
    assert!(other.requests().iter().all(|request| request.token().is_none()));
}

#[test]
fn the_token_is_found_where_python_finds_it() {
    let (hub, home) = (gpt2_hub(|_, reply| *reply = Reply::new(401, &[])), Folder::empty());
    home.write("token", "stored\n").write("other", " other\r\n");
    let mut command = gpt2(&hub, &home);
    for (variable, value, token) in [
        ("HF_TOKEN", " ", Some("stored")),
        ("HF_TOKEN_PATH", "~/other", Some("other")),
        ("HUGGING_FACE_HUB_TOKEN", "older", Some("older")),
        ("HF_TOKEN", "newer", Some("newer")),
        ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "True", None),
    ] {
        let advice = if token.is_some() { "that the token is valid" } else { "set HF_TOKEN" };
        refuses(command.env(variable, value), &["tiny/model", "401", advice]);
        assert_eq!(hub.requests().last().unwrap().token(), token);
    }
}

#[test]
fn the_cache_is_found_where_python_finds_it() {
    let (hub, home) = (gpt2_hub(|_, _| ()), Folder::empty());
    let mut command = gpt2(&hub, &home);
    command.env_remove("HF_HOME");
    for (variable, value, cache) in [
        ("PLACE", "d", ".cache/huggingface/hub"),
        ("XDG_CACHE_HOME", "~/a", "a/huggingface/hub"),
        ("HF_HOME", "$HOME/b", "b/hub"),
        ("HUGGINGFACE_HUB_CACHE", "~/c", "c"),
        ("HF_HUB_CACHE", "~/${PLACE}", "d"),
    ] {
        let folder = home.path(cache).join("models--tiny--model");
        command.env(variable, value).env("HF_HUB_OFFLINE", "yes");
        refuses(&mut command, &[&format!("it is not in {},", folder.display())]);
    }
    succeed(command.env("HF_HUB_OFFLINE", "0"));
    assert!(home.path("d/models--tiny--model/refs/main").exists());
}

#[test]
fn a_bad_setting_or_a_cache_that_cannot_be_written_is_named() {
    let (hub, home) = (gpt2_hub(|_, _| ()), Folder::empty());
    home.write("file", "");
    for (variable, value) in [
        ("HF_ENDPOINT", "no scheme"),
        ("HF_HUB_ETAG_TIMEOUT", "soon"),
        ("HF_TOKEN", "two\nlines"),
        ("HF_HUB_CACHE", "~/file"),
    ] {
        refuses(gpt2(&hub, &home).env(variable, value), &[variable]);
    }
}

#[test]
fn a_refusal_is_explained_and_leaves_nothing_in_the_cache() {
    let (code, commit) = ("x-error-code", ("x-repo-commit", COMMIT));
    for (status, headers, words) in [
        (401, vec![(code, "GatedRepo")], "accept its terms"),
        (403, vec![(code, "GatedRepo")], "accept its terms"),
        (401, vec![(code, "RepoNotFound")], "no such folder here either"),
        (403, vec![("x-error-message", "Access to this resource is disabled.")], "is disabled"),
        (404, vec![], "check the name"),
        (200, vec![("etag", "\"login-page\"")], "without the hub's X-Repo-Commit"),
        (200, vec![commit, ("etag", "\"../up\"")], "without the hub's ETag"),
        (302, vec![("location", "config.json")], "in a circle"),
    ] {
        let hub = gpt2_hub(move |_, reply| *reply = Reply::new(status, &headers));
        let home = Folder::empty();
        refuses(&mut gpt2(&hub, &home), &["cannot fetch config.json of tiny/model", words]);
        assert!(!home.path("hub").exists());
    }
}
