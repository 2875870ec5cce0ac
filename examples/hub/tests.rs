//! Folders, and downloads from a mock of the hub.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::thread::{self, JoinHandle};

use tempfile::tempdir;

use super::{Place, Repository, Source};

const ABOUT: &str = "302 Found\nx-repo-commit: abc1\nx-linked-size: 5\nlocation: /store\n\n";
const MOVED: &str = "302 Found\nlocation: /store\ncontent-length: 0\n\n";
const CONTENTS: &str = "200 OK\ncontent-length: 5\n\nhello";

/// A hub that gives these replies and then stops, and the requests that it got.
fn mock(cache: &Path, replies: &'static [&str]) -> (Source, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let repository = Repository {
        name: "owner/tiny".into(),
        endpoint: format!("http://{}", listener.local_addr().unwrap()),
        cache: cache.into(),
    };
    let answer = move |reply: &&str| {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let reply = reply.replacen('\n', "\nconnection: close\n", 1);
        let reply = format!("HTTP/1.1 {}", reply.replace('\n', "\r\n"));
        stream.write_all(reply.as_bytes()).unwrap();
        request[0].replace(" HTTP/1.1", "")
    };
    let server = thread::spawn(move || replies.iter().map(answer).collect());
    (Source(Place::Hub(repository)), server)
}

#[test]
fn files_come_from_one_commit_and_are_fetched_once() {
    let cache = tempdir().unwrap();
    let (source, server) = mock(cache.path(), &[ABOUT, MOVED, CONTENTS, ABOUT, CONTENTS]);
    let root = cache.path().join("models--owner--tiny");
    for name in ["model.safetensors", "config.json", "model.safetensors"] {
        let path = source.file(name).unwrap();
        assert_eq!(path, root.join("snapshots/abc1").join(name));
        assert_eq!(fs::read_to_string(path).unwrap(), "hello");
    }
    assert_eq!(fs::read_to_string(root.join("refs/main")).unwrap(), "abc1");
    let requests = [
        "HEAD /owner/tiny/resolve/main/model.safetensors",
        "GET /owner/tiny/resolve/abc1/model.safetensors",
        "GET /store",
        "HEAD /owner/tiny/resolve/abc1/config.json",
        "GET /owner/tiny/resolve/abc1/config.json",
    ];
    assert_eq!(server.join().unwrap(), requests);
}

#[test]
fn a_failed_download_says_so_names_the_option_and_leaves_no_file() {
    let cases: [(&[&str], &str); 6] = [
        (&["404 Not Found\n\n"], "404"),
        (&["200 OK\n\n"], "no commit"),
        (&["200 OK\nx-repo-commit: ../up\n\n"], "no commit"),
        (&[ABOUT, "503 Service Unavailable\n\n"], "503"),
        (&[ABOUT, "200 OK\n\ntoo much"], "8 bytes came, not 5"),
        (&[ABOUT, "200 OK\ncontent-length: 5\n\nhe"], "disconnected"),
    ];
    for (replies, cause) in cases {
        let cache = tempdir().unwrap();
        let error = mock(cache.path(), replies).0.weights().unwrap_err();
        for part in ["download of model.safetensors", "failed", cause, "--model"] {
            assert!(error.to_string().contains(part), "{error}");
        }
        let retried = mock(cache.path(), &[ABOUT, CONTENTS]).0.weights().unwrap();
        assert_eq!(fs::read_to_string(retried).unwrap(), "hello");
    }
}

#[test]
fn a_folder_gives_its_weights_whole_or_sharded() {
    let folder = tempdir().unwrap();
    let source = Source::new(Some(folder.path()), "owner/tiny");
    let error = source.weights().unwrap_err().to_string();
    assert!(error.contains("--model, has no model.safetensors or"));
    for name in ["model.safetensors.index.json", "model.safetensors"] {
        let path = folder.path().join(name);
        fs::write(&path, "").unwrap();
        assert_eq!(source.weights().unwrap(), path);

        let error = Source::new(Some(&path), "owner/tiny").weights();
        assert!(error.unwrap_err().to_string().ends_with("is no folder"));
    }
}
