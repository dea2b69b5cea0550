//! Bandwidth, ceilings and memory.

use std::num::NonZeroUsize;
use std::time::Duration;

use sealift_engine::{Bandwidth, Ceiling, Ceilings, Filters, Inventory, Options, Resources};
use sealift_testkit::{Digests, MemoryOptions};

use crate::harness::*;

#[tokio::test(start_paused = true)]
async fn the_bandwidth_limit_sets_the_pace_and_is_not_taken_for_a_stall() {
    for (count, size) in [(100, 30), (1, 3000)] {
        let rig = Rig::new(s3(), in_tiny_parts(Digests::Crc));
        (0..count).for_each(|n| rig.source.insert(format!("k{n}"), noise(size, n)));
        let summary = rig.succeed(Options { bandwidth: Bandwidth::new(Some(2)), ..copy() }).await;
        assert!((1499..=1501).contains(&summary.elapsed.as_secs()), "{:?}", summary.elapsed);
        rig.assert_in_step();
    }
}

#[tokio::test(start_paused = true)]
async fn without_a_ceiling_concurrency_grows_to_hide_latency() {
    let rig = Rig::default();
    fill(&rig.source, "k", 5000);
    let summary = rig.succeed(copy()).await;
    assert!(rig.sink.peak_concurrency() > 200, "{}", rig.sink.peak_concurrency());
    assert!(summary.elapsed < Duration::from_millis(1500), "{:?}", summary.elapsed);
    assert_eq!(summary.ceilings_reached, []);
}

#[tokio::test(start_paused = true)]
async fn a_distant_store_is_filled_within_few_round_trips() {
    let latency = Duration::from_millis(100);
    let rig = Rig::new(MemoryOptions { latency, ..s3() }, MemoryOptions { latency, ..s3() });
    fill(&rig.source, "k", 2500);
    let summary = rig.succeed(copy()).await;
    assert!(summary.elapsed < 10 * latency, "{:?}", summary.elapsed);
}

#[tokio::test(start_paused = true)]
async fn each_ceiling_holds_and_is_named_in_the_summary() {
    let (three, none) = (NonZeroUsize::new(3), Ceilings::default());
    let cases = [
        (Ceiling::Transfers, Ceilings { transfers: three, ..none }, 50, 10),
        (Ceiling::Checkers, Ceilings { checkers: three, ..none }, 50, 10),
        (Ceiling::PartsPerObject, Ceilings { parts_per_object: three, ..none }, 1, 1000),
    ];
    for (ceiling, ceilings, count, size) in cases {
        let rig = Rig::new(s3(), in_tiny_parts(Digests::None));
        for n in 0..count {
            rig.source.insert(format!("k{n}"), noise(size, n));
            if ceiling == Ceiling::Checkers {
                rig.sink.insert(format!("k{n}"), noise(size, n));
            }
        }
        assert_eq!(rig.succeed(Options { ceilings, ..copy() }).await.ceilings_reached, [ceiling]);
        assert_eq!(rig.sink.peak_concurrency(), 3, "{ceiling:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn no_more_bytes_are_in_flight_than_the_memory_budget() {
    let rig = Rig { resources: Resources::new(4 << 20, 1 << 16), ..Rig::default() };
    let body = noise(512 << 10, 1);
    (0..30).for_each(|n| rig.source.insert(format!("k{n}"), body.clone()));
    rig.succeed(copy()).await;
    assert!((4..=8).contains(&rig.sink.peak_concurrency()), "{}", rig.sink.peak_concurrency());
}

#[tokio::test(start_paused = true)]
async fn heavy_pages_are_listed_fewer_at_once() {
    let peak = async |padding: usize| {
        let rig = Rig { resources: Resources::new(16 << 20, 1 << 16), ..Rig::default() };
        (0..15_000).for_each(|n| rig.source.insert(format!("k{n:05}{}", "x".repeat(padding)), ""));
        rig.succeed(Options { dry_run: true, ..copy() }).await;
        rig.source.peak_concurrency()
    };
    let (light, heavy) = (peak(0).await, peak(1000).await);
    assert!(heavy <= 4 && light > 6, "{heavy} and {light}");
}

#[tokio::test(start_paused = true)]
async fn many_prefixes_are_not_all_begun_before_the_weight_of_a_page_is_known() {
    let peak = async |padding: usize| {
        let rig = Rig { resources: Resources::new(64 << 20, 1 << 16), ..Rig::default() };
        let prefixes: Vec<_> = (0..60).map(|n| format!("{:03}/", 2 * n)).collect();
        let names = prefixes.iter().flat_map(|it| (0..100).map(move |n| format!("{it}{n:02}")));
        names.for_each(|name| rig.source.insert(name + &"x".repeat(padding), ""));
        let an_empty_one_first = ["-"].into_iter().chain(prefixes.iter().map(String::as_str));
        let include_prefixes = an_empty_one_first.map(Into::into).collect();
        let filters = Filters { include_prefixes, ..Filters::default() };
        let inventory = Inventory::new(rig.source.clone(), &filters, &rig.resources).unwrap();
        assert_eq!(inventory.totals().await.unwrap().objects, 6000);
        rig.source.peak_concurrency()
    };
    let (light, heavy) = (peak(0).await, peak(10_000).await);
    assert!(heavy <= 26 && light > 32, "{heavy} and {light}");
}

#[tokio::test(start_paused = true)]
async fn the_smallest_budget_is_slow_but_never_stuck() {
    for options in [mirror(), moving()] {
        let side = |digests| MemoryOptions { page_size: 3, ..in_tiny_parts(digests) };
        let rig = Rig::new(side(Digests::Md5), side(Digests::None));
        let rig = Rig { resources: Resources::new(0, 0), ..rig };
        for n in 0..30 {
            rig.source.insert(format!("k{n}"), noise(n * 5, 1));
            rig.sink.insert(format!("k{n}"), noise(n * 5, n as u64 % 2));
        }
        let expected = rig.source.contents();
        rig.succeed(options).await;
        assert_eq!(rig.sink.contents(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn under_a_bandwidth_limit_small_objects_are_written_in_turn() {
    let rig = Rig::default();
    (0..10).for_each(|n| rig.source.insert(format!("k{n}"), noise(2 << 20, n)));
    rig.succeed(Options { bandwidth: Bandwidth::new(Some(1 << 20)), ..copy() }).await;
    assert_eq!(rig.sink.peak_concurrency(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_new_bandwidth_limit_applies_to_objects_that_are_waiting() {
    let rig = Rig::default();
    (0..20).for_each(|n| rig.source.insert(format!("k{n}"), noise(1000, n)));
    let bandwidth = Bandwidth::new(Some(1));
    let raise = async {
        tokio::time::sleep(Duration::from_secs(5)).await;
        bandwidth.set(Some(10_000));
    };
    let options = Options { bandwidth: bandwidth.clone(), ..copy() };
    let (summary, ()) = tokio::join!(rig.succeed(options), raise);
    assert!((6.8..7.3).contains(&summary.elapsed.as_secs_f64()), "{:?}", summary.elapsed);
}
