//! What listing costs, in requests and in round trips of a paused clock.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use sealift_core::Key;
use sealift_engine::{
    CancellationToken, Counter, Filters, Inventory, Manifest, Mode, Options, Resources, Summary,
    Transfer,
};
use sealift_testkit::{MemoryOptions, MemoryStore, Op};
use tokio::time::Instant;

const ROUND_TRIP: Duration = Duration::from_millis(100);

fn store(name: &str, page_size: usize, keys: impl IntoIterator<Item = String>) -> Arc<MemoryStore> {
    let options =
        MemoryOptions { page_size, listing_latency: ROUND_TRIP, ..MemoryOptions::default() };
    let store = MemoryStore::new(name, options);
    keys.into_iter().for_each(|key| store.insert(key, "x"));
    store
}

fn resources() -> Resources {
    Resources::new(Resources::DEFAULT_MEMORY, 1 << 16)
}

async fn transfer(source: &Arc<MemoryStore>, sink: &Arc<MemoryStore>, options: Options) -> Summary {
    let transfer = Transfer::new(source.clone(), sink.clone(), options, &resources(), None);
    let summary = transfer.run(&CancellationToken::new()).await;
    assert!(summary.succeeded(), "{summary:?}");
    summary
}

fn numbered(prefix: &str, count: usize) -> impl Iterator<Item = String> {
    (0..count).map(move |n| format!("{prefix}{n:07}"))
}

fn word(random: &mut Rng) -> String {
    (0..random.usize(3..10)).map(|_| random.lowercase()).collect()
}

/// Folders of very unequal size and depth, with names of any length.
fn tree(random: &mut Rng, prefix: &str, count: usize, keys: &mut Vec<String>) {
    let mut left = count;
    while left > 0 {
        let share =
            if count < 30 { 1 } else { 1 + (random.f64().powi(3) * left as f64 * 0.8) as usize };
        match (share, word(random)) {
            (1, name) => keys.push(format!("{prefix}{name}.c")),
            (_, name) => tree(random, &format!("{prefix}{name}/"), share, keys),
        }
        left -= share;
    }
}

fn layouts(count: usize) -> Vec<(&'static str, Vec<String>)> {
    let keys = |key: &dyn Fn(usize, &mut Rng) -> String| {
        let mut random = Rng::with_seed(5);
        (0..count).map(|n| key(n, &mut random)).collect::<Vec<_>>()
    };
    let date =
        |day: usize| format!("{}/{:02}/{:02}", 2021 + day / 336, day / 28 % 12 + 1, day % 28 + 1);
    let mut source_tree = Vec::new();
    tree(&mut Rng::with_seed(5), "", count, &mut source_tree);
    vec![
        ("counters", keys(&|n, _| format!("obj-{n:08}.bin"))),
        ("unpadded counters", keys(&|n, _| format!("file{n}.txt"))),
        (
            "long shared prefix",
            keys(&|n, _| {
                format!("warehouse/prod/clickstream_events/v2/data/{:012}", 7_340_000 + n * 3)
            }),
        ),
        (
            "folders",
            keys(&|n, _| format!("dir{:04}/file{:03}", n / (count / 5000), n % (count / 5000))),
        ),
        ("hashes", keys(&|_, random| format!("{:032x}", random.u128(..)))),
        (
            "hashes in folders",
            keys(&|_, random| format!("objects/{:02x}/{:016x}", random.u8(..), random.u64(..))),
        ),
        ("mixed-case ids", keys(&|_, random| (0..12).map(|_| random.alphanumeric()).collect())),
        (
            "dates",
            keys(&|n, random| {
                format!("logs/{}/part-{:08x}.gz", date(n * 1200 / count), random.u32(..))
            }),
        ),
        (
            "few huge days",
            keys(&|n, _| {
                format!("t/dt={}/part-{:06}.parquet", date(n * 9 / count), n % (count / 9))
            }),
        ),
        (
            "non-ASCII",
            keys(&|_, random| {
                format!("写真/{}", (0..4).map(|_| random.char('一'..'龥')).collect::<String>())
            }),
        ),
        (
            "one huge prefix",
            keys(&|n, random| match n % 50 {
                0 => format!("{}/{}", word(random), word(random)),
                _ => format!("media/uploads/raw/{:016x}", random.u64(..)),
            }),
        ),
        (
            "a counter among small prefixes",
            keys(&|n, _| match n.checked_sub(count / 100) {
                None => format!("tenant-{:03}/doc-{n}", n % 200),
                Some(n) => format!("tenant-117/uploads/raw/{n:010}.bin"),
            }),
        ),
        (
            "timestamps",
            keys(&|n, _| {
                let (day, hour, minute) = (date(n / 1440), n / 60 % 24, n % 60);
                format!("logs/{day}/{hour:02}/{}T{hour:02}{minute:02}Z.gz", day.replace('/', ""))
            }),
        ),
        (
            "a sparse script",
            keys(&|n, _| {
                let digit =
                    |place| char::from_u32(0x4e00 + (n / 500usize.pow(place) % 500) as u32 * 37);
                format!(
                    "{}/{}",
                    ["données", "отчёты", "写真"][n * 3 / count],
                    (0..3).rev().filter_map(digit).collect::<String>()
                )
            }),
        ),
        ("source tree", source_tree),
        (
            "words after a long beginning",
            keys(&|n, random| {
                let group = |size| word(&mut Rng::with_seed((n / size * size + size) as u64));
                match n % 10 {
                    0 => format!("man/{}.1", word(random)),
                    _ => format!("man/cloudtool_{}_{}_{}.1", group(700), group(30), word(random)),
                }
            }),
        ),
    ]
}

#[tokio::test(start_paused = true)]
async fn any_key_layout_is_listed_in_parallel_for_few_extra_pages() {
    let (page_size, pages) = (50, 1000);
    for (layout, keys) in layouts(page_size * pages) {
        let store = store("store", page_size, keys);
        let began = Instant::now();
        let totals = Inventory::new(store.clone(), &Filters::default(), &resources())
            .unwrap()
            .totals()
            .await;
        let round_trips = began.elapsed().div_duration_f64(ROUND_TRIP).round();
        let requests = store.requests(Op::List);
        assert_eq!(totals.unwrap().objects, store.contents().len() as u64, "{layout}");
        assert!(requests <= pages as u64 * 3 / 2, "{layout}: {requests} requests");
        let most_round_trips = if layout == "source tree" { 50.0 } else { 40.0 };
        assert!(round_trips <= most_round_trips, "{layout}: {round_trips} round trips");
    }
}

#[tokio::test(start_paused = true)]
async fn ls_gives_every_key_once_in_byte_order_though_it_lists_in_parallel() {
    let store = store("store", 20, numbered("k", 4000));
    let mut keys = Vec::new();
    let inventory = Inventory::new(store.clone(), &Filters::default(), &resources()).unwrap();
    let collect = |entries: Vec<sealift_core::Entry>| {
        keys.extend(entries.into_iter().map(|entry| entry.key));
        Ok(())
    };
    inventory.list(collect).await.unwrap();
    assert_eq!(keys, numbered("k", 4000).map(Key::from).collect::<Vec<_>>());
    assert!(store.peak_concurrency() > 10);
}

#[tokio::test(start_paused = true)]
async fn a_one_page_listing_costs_one_request_a_side() {
    for mode in [Mode::Copy, Mode::Mirror] {
        let (source, sink) =
            (store("source", 1000, numbered("k", 900)), store("sink", 1000, numbered("k", 900)));
        transfer(&source, &sink, Options { mode, ..Options::default() }).await;
        assert_eq!(
            [source.request_counts(), sink.request_counts()],
            [[(Op::List, 1)].into(), [(Op::List, 1)].into()]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn both_sides_are_listed_at_once_even_where_their_pages_do_not_line_up() {
    let source = store("source", 50, numbered("k", 30_000));
    let sink = store(
        "sink",
        50,
        numbered("k", 30_000).enumerate().filter(|(n, _)| n % 97 != 0).map(|(_, key)| key),
    );
    for mode in [Mode::Copy, Mode::Mirror] {
        let summary =
            transfer(&source, &sink, Options { mode, dry_run: true, ..Options::default() }).await;
        assert_eq!(summary.counters[Counter::FoundFromSource].objects, 310);
        assert!(summary.elapsed < 25 * ROUND_TRIP, "{:?}", summary.elapsed);
        for side in [&source, &sink] {
            assert!(
                side.requests(Op::List) <= 900 && side.requests(Op::Stat) == 0,
                "{:?}",
                side.request_counts()
            );
            side.reset_counts();
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_excluded_prefix_is_jumped_over_on_both_sides() {
    let keys = || numbered("logs/", 5000).chain(["a", "z"].map(String::from));
    let (source, sink) = (store("source", 10, keys()), store("sink", 10, keys()));
    let filters = Filters { exclude_prefixes: vec!["logs/".into()], ..Filters::default() };
    let summary =
        transfer(&source, &sink, Options { mode: Mode::Mirror, filters, ..Options::default() })
            .await;
    assert_eq!(summary.counters[Counter::Skipped].objects, 2);
    assert_eq!([source.requests(Op::List), sink.requests(Op::List)], [2, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_small_source_does_not_wait_for_a_huge_sinks_listing() {
    let sink = store("sink", 400, numbered("k", 100_000));
    for (every, most_pages, most_lookups) in [(40_000, 4, 1), (500, 4, 200), (20, 375, 0)] {
        sink.reset_counts();
        let source = store("source", 10_000, numbered("k", 100_000).skip(7).step_by(every));
        let summary = transfer(&source, &sink, Options::default()).await;
        assert_eq!(summary.counters[Counter::Skipped].objects, source.contents().len() as u64);
        assert!(summary.elapsed <= 15 * ROUND_TRIP, "{every}: {:?}", summary.elapsed);
        let counts = sink.request_counts();
        assert!(
            sink.requests(Op::List) <= most_pages && sink.requests(Op::Stat) <= most_lookups,
            "{every}: {counts:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_dense_manifest_is_served_by_pages_and_a_sparse_one_by_lookups() {
    let source = store("source", 1000, numbered("k", 50_000));
    for (every, most_pages, most_lookups) in [(2, 75, 0), (1000, 3, 50)] {
        let lists = store("lists", 1000, []);
        lists.insert(
            "manifest.csv",
            numbered("k", 50_000).step_by(every).collect::<Vec<_>>().join("\n"),
        );
        let options = Options {
            manifest: Some(Manifest(lists.under("manifest.csv"))),
            dry_run: true,
            ..Options::default()
        };
        source.reset_counts();
        let summary = transfer(&source, &store("sink", 1000, []), options).await;
        assert_eq!(summary.counters[Counter::FoundFromSource].objects, 50_000 / every as u64);
        let counts = source.request_counts();
        assert!(
            source.requests(Op::List) <= most_pages && source.requests(Op::Stat) <= most_lookups,
            "{every}: {counts:?}"
        );
    }
}
