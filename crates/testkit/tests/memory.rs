//! The in-memory store keeps the contract, and breaks it only when told to.

use std::time::Duration;

use sealift_core::{
    Algorithm, ErrorKind, Key, KeyRange, Nesting, PartCheck, PartLimits, Result, Store,
};
use sealift_testkit::conformance::{self, Client, Quirks};
use sealift_testkit::{Digests, Fault, MemoryOptions, MemoryStore, Op, Origin, random_faults};

const TINY_PARTS: PartLimits = PartLimits { min_size: 4, max_size: 16, max_count: 10 };

fn kind<T>(outcome: Result<T>) -> Option<ErrorKind> {
    outcome.err().map(|error| error.kind)
}

#[tokio::test]
async fn the_default_store_conforms() {
    let store = MemoryStore::new("bucket", MemoryOptions::default());
    conformance::run(store.clone(), Quirks::default()).await;
    assert_eq!(store.open_uploads(), []);
}

#[tokio::test(start_paused = true)]
async fn lesser_stores_conform_under_a_prefix() {
    let plain = MemoryOptions {
        page_size: 7,
        latency: Duration::from_millis(20),
        listing_latency: Duration::from_millis(100),
        parts: TINY_PARTS,
        part_check: |_| PartCheck::Before(Algorithm::Md5),
        digests: Digests::Md5,
        listed_checksums: true,
        conditional_delete: false,
        ..MemoryOptions::default()
    };
    let encrypted = MemoryOptions {
        part_check: |_| PartCheck::None,
        digests: Digests::None,
        server_side_copy: false,
        ..plain.clone()
    };
    for options in [plain, encrypted] {
        let store = MemoryStore::new("bucket", options);
        store.insert("logs2/neighbour", "x");
        conformance::run(store.under("logs"), Quirks::default()).await;
    }
}

#[tokio::test]
async fn the_suite_repeats_calls_that_the_store_adjusts_to() {
    let store =
        MemoryStore::new("bucket", MemoryOptions { parts: TINY_PARTS, ..Default::default() });
    store.set_hook(|request| {
        let is_first = request.op != Op::Delete && request.store.requests(request.op) == 1;
        is_first.then_some(Fault::Fail(ErrorKind::Adjusted))
    });
    conformance::run(store, Quirks::default()).await;
}

#[tokio::test]
#[should_panic(expected = "does not conform")]
async fn the_suite_fails_a_store_that_damages_reads() {
    let store =
        MemoryStore::new("bucket", MemoryOptions { parts: TINY_PARTS, ..Default::default() });
    store.set_hook(|request| (request.op == Op::Read).then_some(Fault::FlipByte));
    conformance::run(store, Quirks::default()).await;
}

#[test]
fn views_share_objects_and_an_alias_hides_that() {
    let store = MemoryStore::new("bucket", MemoryOptions::default());
    store.under("d").insert("k", "x");
    let alias = store.alias("other");
    assert_eq!(alias.get("d/k").unwrap(), "x");
    assert_eq!(alias.place().nesting(store.place()), None);
    assert_eq!(alias.place().nesting_if_aliased(store.place()), Some(Nesting::Same));
    let (around, key) = store.under("d/k").as_object().unwrap();
    assert_eq!((&around.place().path, key), (&"d/".into(), "k".into()));
    assert!(store.under("d/").as_object().is_none());
}

#[tokio::test]
async fn an_inserted_multipart_object_tells_its_parts() {
    let store = MemoryStore::new("bucket", MemoryOptions::default());
    store.insert_with("k", "12345", Origin { part_sizes: vec![3, 2], ..Origin::default() });
    let head = store.stat(&"k".into()).await.unwrap().unwrap();
    assert_eq!(head.parts_digest.unwrap().parts, 2);
    assert_eq!(head.entry.checksums.get(Algorithm::Md5), None);
    assert_eq!(store.part_size(&head.entry, 2).await, Ok(Some(2)));
}

#[tokio::test(start_paused = true)]
async fn each_fault_has_its_effect() {
    let store = MemoryStore::new("bucket", MemoryOptions::default());
    let client = Client::new(store.clone());
    let inject = |fault| store.set_hook(move |_| Some(fault));
    for (fault, failure, stored) in [
        (Fault::Fail(ErrorKind::Throttled), ErrorKind::Throttled, false),
        (Fault::FlipByte, ErrorKind::Corrupt, false),
        (Fault::CutBody, ErrorKind::Transient, false),
        (Fault::FailAfter(ErrorKind::Transient), ErrorKind::Transient, true),
    ] {
        inject(fault);
        assert_eq!(kind(client.put(&client.target("a"), "1234").await), Some(failure));
        assert_eq!(store.get("a").is_some(), stored);
    }
    inject(Fault::FlipByte);
    assert_eq!(client.content("a").await, "1224");
    inject(Fault::ShortBody);
    assert_eq!(client.content("a").await, "12");
    inject(Fault::CutBody);
    assert_eq!(kind(client.read(&client.entry("a").await, None).await), Some(ErrorKind::Transient));
    inject(Fault::Hang);
    assert!(tokio::time::timeout(Duration::from_secs(60), client.stat("a")).await.is_err());

    store.insert("b", "");
    let mut lister = store.list(KeyRange::default());
    inject(Fault::EmptyPage);
    let page = lister.next_page().await.unwrap();
    assert!(page.entries.is_empty() && page.more);
    inject(Fault::DisorderedPage);
    assert_eq!(client.names().await, ["b", "a"].map(Key::from));
}

#[tokio::test(start_paused = true)]
async fn random_faults_repeat_with_their_seed() {
    let outcomes = async |seed| {
        let options = MemoryOptions { latency: Duration::from_millis(20), ..Default::default() };
        let (store, key) = (MemoryStore::new("bucket", options), Key::from("k"));
        store.set_hook(random_faults(seed, 0.5));
        let outcomes = futures::future::join_all((0..20).map(|_| store.stat(&key))).await;
        assert_eq!((store.requests(Op::Stat), store.peak_concurrency()), (20, 20));
        outcomes.into_iter().map(kind).collect::<Vec<_>>()
    };
    assert_eq!(outcomes(1).await, outcomes(1).await);
    assert_ne!(outcomes(1).await, outcomes(2).await);
}
