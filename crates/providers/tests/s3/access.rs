//! Regions, clocks, payers and refusals.

use futures::future::join_all;
use jiff::SignedDuration;
use sealift_core::{ErrorKind, KeyRange};
use sealift_fake_cloud::{Config, Fault, Operation, WrongRegion};
use sealift_providers::OpenOptions;

use crate::support::*;

#[tokio::test]
async fn a_wrong_region_is_corrected_for_every_request_in_flight() {
    for wrong_region in [WrongRegion::Redirected, WrongRegion::Malformed] {
        let s3 =
            fake_with(Config { region: "eu-west-3".into(), wrong_region, ..Config::default() });
        s3.put(BUCKET, "k", "body");
        let client = open(&s3).await;
        let key = "k".into();
        for outcome in join_all((0..8).map(|_| client.store.stat(&key))).await {
            assert_eq!(kind(outcome), ErrorKind::Adjusted);
        }
        assert!(client.store.stat(&key).await.unwrap().is_some());
        assert_eq!(s3.requests().last().unwrap().region(), Some("eu-west-3"));
    }
}

#[tokio::test]
async fn a_skewed_clock_is_corrected_from_the_stores_date() {
    for minutes in [20, -600] {
        let clock_offset = SignedDuration::from_mins(minutes);
        let s3 = fake_with(Config { clock_offset, ..Config::default() });
        let client = open(&s3).await;
        assert_eq!(kind(client.store.stat(&"k".into()).await), ErrorKind::Adjusted);
        assert!(client.store.stat(&"k".into()).await.unwrap().is_none());
        assert!((client.store.clock_skew() - clock_offset).abs() <= SignedDuration::from_secs(2));
    }
}

#[tokio::test]
async fn clocks_that_nearly_agree_have_no_skew() {
    let s3 = fake_with(Config { clock_offset: SignedDuration::from_secs(1), ..Config::default() });
    let client = open(&s3).await;
    client.create("k", "body").await;
    assert_eq!(client.store.clock_skew(), SignedDuration::ZERO);
}

#[tokio::test]
async fn a_requester_pays_only_when_told_to() {
    let s3 = fake_with(Config { requester_pays: true, ..Config::default() });
    assert_eq!(kind(open(&s3).await.store.stat(&"k".into()).await), ErrorKind::AccessDenied);
    let variables = [&KEYS[..], &[("AWS_ENDPOINT_URL", s3.endpoint())]].concat();
    let options = OpenOptions { requester_pays: true, ..OpenOptions::default() };
    let store = try_open("s3://bucket", variables, &options).await.unwrap();
    assert!(store.stat(&"k".into()).await.unwrap().is_none());
}

#[tokio::test]
async fn anonymous_access_sends_no_credentials_even_if_there_are_some() {
    let s3 = fake();
    s3.put(BUCKET, "k", "body");
    let variables = [&KEYS[..], &[("AWS_ENDPOINT_URL", s3.endpoint())]].concat();
    let options = OpenOptions { anonymous: true, ..OpenOptions::default() };
    let store = try_open("s3://bucket", variables, &options).await.unwrap();
    assert!(s3.requests().is_empty(), "opening makes no request");
    assert!(store.stat(&"k".into()).await.unwrap().is_some());
    assert_eq!(s3.requests()[0].header("authorization"), None);
}

#[tokio::test]
async fn a_missing_bucket_is_not_taken_for_a_missing_key() {
    let s3 = fake();
    let client = open_with(&s3, "s3://typo", &KEYS).await;
    assert_eq!(kind(client.store.stat(&"k".into()).await), ErrorKind::MissingRoot);
    assert_eq!(kind(client.put(&client.target("k"), "body").await), ErrorKind::MissingRoot);
    let failure = error(client.store.list(KeyRange::default()).next_page().await);
    assert_eq!(failure.kind, ErrorKind::MissingRoot);
    assert!(failure.message.contains("typo"), "{failure}");
}

#[tokio::test]
async fn missing_keys_cost_one_request_once_the_bucket_is_known() {
    let s3 = fake();
    let client = open(&s3).await;
    for name in ["a", "b", "c"] {
        assert!(client.stat(name).await.is_none());
    }
    assert_eq!((s3.count(Operation::HeadObject), s3.count(Operation::GetObject)), (3, 1));
}

#[tokio::test]
async fn refusals_are_classified_by_what_can_be_done() {
    let s3 = fake();
    let client = open(&s3).await;
    client.create("first", "body").await;
    let worm =
        "<Error><Code>InvalidRequest</Code><Message>Object is WORM protected</Message></Error>";
    for (fault, expected) in [
        (Fault::error(503, "SlowDown"), ErrorKind::Throttled),
        (Fault::reply(429, "slow down"), ErrorKind::Throttled),
        (Fault::reply(502, "<html>Bad Gateway</html>"), ErrorKind::Transient),
        (Fault::error(400, "RequestTimeout"), ErrorKind::Transient),
        (Fault::error(409, "ConditionalRequestConflict"), ErrorKind::Transient),
        (Fault::error(412, "PreconditionFailed"), ErrorKind::Conflict),
        (Fault::error(403, "AccessDenied"), ErrorKind::AccessDenied),
        (Fault::error(403, "InvalidAccessKeyId"), ErrorKind::Unauthenticated),
        (Fault::error(403, "SignatureDoesNotMatch"), ErrorKind::Unauthenticated),
        (Fault::error(400, "KeyTooLongError"), ErrorKind::InvalidName),
        (Fault::error(400, "XAmzContentChecksumMismatch"), ErrorKind::Corrupt),
        (Fault::reply(400, worm), ErrorKind::Locked),
        (Fault::reply(200, "<html>Please log in</html>"), ErrorKind::Other),
        (Fault::CorruptRequest, ErrorKind::Corrupt),
    ] {
        s3.fail_next(Operation::PutObject, fault.clone());
        assert_eq!(kind(client.put(&client.target("k"), "body").await), expected, "{fault:?}");
    }
    assert_eq!(s3.keys(BUCKET), ["first"]);
}
