//! The servers that a list points at.

use std::fs;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use sealift_core::{Algorithm, ContentHeader, Entry, Error, ErrorKind, Kind};
use sealift_testkit::conformance::{Client, random_bytes};
use sealift_testkit::servers::FileServer;
use sealift_testkit::site::{Answer, Site, Visit};

use crate::{full_row, open_rows};

const TEXT: &[u8] = b"0123456789";

/// A list of one URL on `site`, followed by `columns`, and its entry.
async fn only(site: &Site, columns: &str) -> (Client, Entry) {
    let client = open_rows(&[site.url("/file") + columns]).await;
    let entry = client.list_all().await.remove(0);
    (client, entry)
}

fn tagged(visit: &Visit) -> Answer {
    visit.range_of(TEXT).with("etag", "\"1\"")
}

fn why_unreadable(entry: Entry) -> Error {
    let Kind::Unreadable(error) = entry.kind else { panic!("{entry:?} is readable") };
    *error
}

#[tokio::test]
#[ignore = "needs rclone"]
async fn a_real_server_gives_sizes_ranges_and_dates() {
    let (folder, body) = (tempfile::tempdir().unwrap(), random_bytes(1, 3_000_000));
    fs::write(folder.path().join("a é+%.txt"), &body).unwrap();
    fs::write(folder.path().join("empty"), "").unwrap();
    let server = FileServer::of(folder.path());
    let client = open_rows(&["/a%20é+%25.txt", "/empty"].map(|path| server.url(path))).await;
    let [large, empty] = <[Entry; 2]>::try_from(client.list_all().await).unwrap();
    assert_eq!((large.key.as_str(), large.size), (Some("127.0.0.1/a é+%.txt"), 3_000_000));
    let (head, whole) = client.read(&large, None).await.unwrap();
    assert!(whole == body && head.metadata.file.modified.is_some());
    assert!(client.read(&large, Some(7..2_000_000)).await.unwrap().1 == body[7..2_000_000]);
    assert_eq!(client.read(&empty, None).await.unwrap().1, "");
}

#[tokio::test]
async fn a_row_with_size_and_md5_costs_one_request() {
    let site = Site::start(tagged);
    let (client, entry) = only(&site, &full_row("", TEXT)).await;
    assert_eq!(entry.version, client.entry(&*entry.key).await.version);
    let (head, body) = client.read(&entry, None).await.unwrap();
    assert_eq!(
        (&*body, head.entry.checksums.preferred()),
        (TEXT, Some(Algorithm::Md5.digest(TEXT)))
    );
    assert_eq!(site.visits().len(), 1);
}

#[tokio::test]
async fn the_listed_size_is_enforced_with_or_without_a_content_length() {
    let site = Site::start(tagged);
    let expected = "the list says 3 bytes, but the server has 10";
    assert_eq!(why_unreadable(only(&site, "\t3").await.1).message, expected);
    let (client, entry) = only(&site, &full_row("", b"abc")).await;
    assert_eq!(client.read(&entry, None).await.unwrap_err().message, expected);

    let site = Site::start(|_| Answer::whole(TEXT).without_length());
    assert!(why_unreadable(only(&site, "").await.1).message.contains("no Content-Length"));
    for (size, cause) in
        [("\t9", Some("more bytes")), ("\t10", None), ("\t11", Some("fewer bytes"))]
    {
        let (client, entry) = only(&site, size).await;
        match client.read(&entry, None).await {
            Ok((_, body)) => assert_eq!((&*body, cause), (TEXT, None)),
            Err(error) => assert!(error.message.contains(cause.unwrap()), "{error}"),
        }
    }
}

#[tokio::test]
async fn a_cut_reply_is_resumed_only_with_the_right_range_of_the_same_version() {
    let site = Site::start(|visit| tagged(visit).cut_after(4));
    let (client, entry) = only(&site, "").await;
    assert_eq!(client.read(&entry, None).await.unwrap().1, TEXT);
    assert_eq!(site.visits().last().unwrap().header("range"), Some("bytes=8-9"));

    let misleading: [fn(&Visit) -> Answer; 3] = [
        |_| Answer::whole(TEXT).with("etag", "\"1\""),
        |visit| visit.range_of(b"abcdefghij").with("etag", "\"2\""),
        |_| {
            let answer = Answer { status: 206, ..Answer::whole(&TEXT[..6]) };
            answer.with("etag", "\"1\"").with("content-range", "bytes 0-5/10")
        },
    ];
    let kinds = [ErrorKind::Unsupported, ErrorKind::Changed, ErrorKind::Other];
    for (resumed, kind) in misleading.into_iter().zip(kinds) {
        let site = Site::start(move |visit| match visit.header("range") {
            Some("bytes=4-9") => resumed(visit),
            _ => tagged(visit).cut_after(4),
        });
        let (client, entry) = only(&site, "").await;
        assert_eq!(client.read(&entry, None).await.unwrap_err().kind, ErrorKind::Transient);
        assert_eq!(client.read(&entry, Some(4..10)).await.unwrap_err().kind, kind);
    }
}

#[tokio::test]
async fn a_version_outlasts_the_run_only_with_a_settled_validator() {
    let (long_ago, now) = ("Mon, 03 Feb 2020 04:05:06 GMT", "Tue, 04 Feb 2020 04:05:06 GMT");
    for (name, value, lasts) in [
        ("etag", "\"1\"", true),
        ("last-modified", long_ago, true),
        ("last-modified", now, false),
        ("etag", "W/\"1\"", false),
    ] {
        let site =
            Site::start(move |visit| visit.range_of(TEXT).with(name, value).with("date", now));
        let ((client, first), (_, second)) = (only(&site, "").await, only(&site, "").await);
        assert_eq!(first.version == second.version, lasts, "{value}");
        assert_ne!(first.version, only(&site, "?other").await.1.version);
        assert_eq!(client.read(&first, None).await.unwrap().1, TEXT);
        assert_eq!(client.read(&first, Some(1..2)).await.is_err(), value.starts_with("W/"));
    }
}

#[tokio::test]
async fn a_new_weak_etag_is_a_new_version() {
    let edition = Arc::new(AtomicU32::new(1));
    let served = edition.clone();
    let site = Site::start(move |visit| {
        let reply = visit.range_of(TEXT).with("last-modified", "Mon, 03 Feb 2020 04:05:06 GMT");
        let reply = reply.with("date", "Tue, 04 Feb 2020 04:05:06 GMT");
        reply.with("etag", format!("W/\"{}\"", served.load(Relaxed)))
    });
    let first = only(&site, "").await.1.version;
    assert_eq!(first, only(&site, "").await.1.version);
    edition.store(2, Relaxed);
    assert_ne!(first, only(&site, "").await.1.version);
}

#[tokio::test]
async fn a_read_is_pinned_to_the_listed_version() {
    let edition = Arc::new(AtomicU32::new(1));
    let served = edition.clone();
    let site = Site::start(move |visit| {
        visit.range_of(TEXT).with("etag", format!("\"{}\"", served.load(Relaxed)))
    });
    let (client, entry) = only(&site, "").await;
    edition.store(2, Relaxed);
    assert_eq!(client.read(&entry, None).await.unwrap_err().kind, ErrorKind::Changed);
    assert_ne!(client.entry(&*entry.key).await.version, entry.version);
}

#[tokio::test]
async fn credentials_stay_with_their_origin_through_redirects() {
    let elsewhere = Site::start(tagged);
    let target = elsewhere.url("/moved");
    let site = Site::start(move |visit| match visit.path.as_str() {
        "/file?sig=hunter2" => Answer::redirect("nearby"),
        "/nearby" => Answer::redirect(&target),
        _ => Answer::redirect("/loop?sig=hunter2"),
    });
    let signed = site.url("/file?sig=hunter2").replace("//", "//me:p%40ss@");
    let client = open_rows(&[full_row(&signed, TEXT)]).await;
    assert_eq!(client.content("127.0.0.1/file").await, TEXT);
    let sent =
        Vec::from_iter(site.visits().iter().map(|it| it.header("authorization").map(String::from)));
    assert_eq!(sent, vec![Some("Basic bWU6cEBzcw==".to_owned()); 2]);
    let arrived = &elsewhere.visits()[0];
    assert!(
        arrived.header("authorization").is_none() && !format!("{arrived:?}").contains("hunter2")
    );

    let error = why_unreadable(only(&site, "").await.1);
    assert_eq!(error.message, site.url(" redirects more than 10 times"));
}

#[tokio::test]
async fn gzip_is_copied_as_it_is_stored() {
    let site = Site::start(|visit| {
        let answer = match visit.header("accept-encoding") {
            Some("gzip") => tagged(visit).with("content-encoding", "gzip"),
            _ => Answer::whole([b'x'; 1000]).without_length(),
        };
        answer.with("x-goog-stored-content-encoding", "gzip")
    });
    let (client, entry) = only(&site, "").await;
    let (head, body) = client.read(&entry, None).await.unwrap();
    assert_eq!(body, TEXT);
    assert_eq!(head.metadata.header(ContentHeader::ContentEncoding), Some(&b"gzip"[..]));
}

#[tokio::test]
async fn a_dead_host_or_a_refusal_fails_only_its_own_rows() {
    let site = Site::start(|visit| visit.path[1..].parse().map_or(tagged(visit), Answer::status));
    let dead = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let rows = [site.url("/401"), site.url("/404"), format!("http://{dead}/dead"), site.url("/ok")];
    let mut listed = open_rows(&rows).await.list_all().await;
    assert_eq!(listed.pop().map(|entry| (entry.kind, entry.size)), Some((Kind::Object, 10)));
    let kinds = Vec::from_iter(listed.into_iter().map(|entry| why_unreadable(entry).kind));
    assert_eq!(kinds, [ErrorKind::AccessDenied, ErrorKind::Other, ErrorKind::Other]);
}
