//! Google Cloud Storage, on the fake, to and from folders and S3.

use std::fs;
use std::time::{Duration, UNIX_EPOCH};

use sealift_fake_cloud::{Config, FakeCloud, Fault, GcsConfig, Object, Operation};
use sealift_testkit::servers::{S3Server, azure_connection_string};
use serde_json::json;

use crate::harness::Sandbox;
use crate::tree::{LARGE, Tree, noise};

/// `gs://` and `google:` become a fake with the buckets `src` and `dst`.
pub fn add_gcs(sandbox: &mut Sandbox) -> FakeCloud {
    let gcs = FakeCloud::with(Config { gcs: Some(GcsConfig::default()), ..Config::default() });
    ["src", "dst"].iter().for_each(|bucket| gcs.create_bucket(bucket));
    sandbox.set("STORAGE_EMULATOR_HOST", gcs.endpoint());
    sandbox.add_remote(&format!(
        "[google]\ntype = google cloud storage\nanonymous = true\nendpoint = {}/storage/v1/\n",
        gcs.endpoint()
    ));
    gcs
}

#[test]
#[ignore = "needs MinIO, boto3 and rclone"]
fn debris_in_s3_is_repaired_from_objects_that_have_only_a_crc32c() {
    let (mut sandbox, minio) = Sandbox::with_server(S3Server::minio());
    let gcs = add_gcs(&mut sandbox);
    let mut tree = Tree::named(&[]);
    for state in ["empty", "zeroed", "good"] {
        tree = tree.with(&format!("{state}/small"), noise(3000));
        tree = tree.with(&format!("{state}/large"), noise(9 << 20));
    }
    for (name, content) in &tree.0 {
        let composite = Object { etag: String::new(), ..Object::new(content.clone()) };
        gcs.put_object("src", name, composite);
        let left = match name.split_once('/') {
            Some(("empty", _)) => Vec::new(),
            Some(("zeroed", _)) => vec![0; content.len()],
            _ => content.clone(),
        };
        sandbox.write(&format!("debris/{name}"), left);
    }
    sandbox.rclone("copy debris real:dst");
    let stamps = |prefix: &str| {
        minio.boto3(&format!(
            "print([(it['ETag'], it['LastModified']) \
             for it in s3.list_objects_v2(Bucket='dst', Prefix={prefix:?})['Contents']])"
        ))
    };
    let good = stamps("good/");

    let report = sandbox.json("copy gs://src s3://dst", 0);
    report.counts("CopiedToSink", 4).counts("FromSourceSkippedBySync", 2).counts("unverified", 0);
    assert!(sandbox.read_back("real:dst") == tree);
    assert_eq!(stamps("good/"), good);

    let repaired = stamps("");
    fs::remove_dir_all(sandbox.path("state")).unwrap();
    sandbox.json("copy gs://src s3://dst", 0).counts("FromSourceSkippedBySync", 6);
    assert_eq!(stamps(""), repaired);
}

#[test]
#[ignore = "needs rclone"]
fn files_come_back_intact_through_sealift_and_rclone() {
    let mut sandbox = Sandbox::new();
    let (_gcs, tree) = (add_gcs(&mut sandbox), Tree::mixed());
    sandbox.fill("in", &tree);
    let name = tree.0.keys().next().unwrap();
    let time = UNIX_EPOCH + Duration::new(1_600_000_000, 123_456_789);
    sandbox.set_modified(&format!("in/{name}"), time);
    sandbox.run("copy in gs://src/up", 0);
    sandbox.rclone("copy google:src/up by-rclone");
    sandbox.rclone("copy in google:dst");
    sandbox.json("copy google:dst by-sealift", 0).counts("unverified", 0);
    for folder in ["by-rclone", "by-sealift"] {
        assert!(sandbox.tree(folder) == tree, "{folder}");
        assert_eq!(sandbox.stat(&format!("{folder}/{name}")).modified().unwrap(), time);
    }
}

#[test]
fn a_files_time_crosses_clouds_in_each_ones_own_form() {
    let (mut sandbox, s3) = Sandbox::with_fake();
    let gcs = add_gcs(&mut sandbox);
    s3.put_object("src", "a", Object::new("a").with_header("x-amz-meta-mtime", "1600000000.5"));
    sandbox.run("copy s3://src gs://dst", 0);
    let copied = gcs.get("dst", "a").unwrap();
    assert_eq!(copied.gcs["metadata"]["goog-reserved-file-mtime"], "1600000000");

    for (name, value) in
        [("goog-reserved-file-mtime", "1600000000"), ("mtime", "2020-09-13T12:26:40Z")]
    {
        let mut object = Object::new("b");
        object.gcs.insert("metadata".into(), serde_json::json!({ name: value }));
        gcs.put_object("src", name, object);
    }
    sandbox.run("copy gs://src s3://dst", 0);
    for name in ["goog-reserved-file-mtime", "mtime"] {
        let copied = s3.get("dst", name).unwrap();
        assert_eq!(copied.header("x-amz-meta-mtime"), Some("1600000000.000000000"));
    }
}

#[test]
fn a_move_between_buckets_carries_no_bytes_and_a_rerun_only_lists() {
    let mut sandbox = Sandbox::new();
    let gcs = add_gcs(&mut sandbox);
    gcs.put("src", "small", "x");
    gcs.put_object("src", "large", Object { etag: String::new(), ..Object::new(noise(LARGE)) });
    sandbox.json("copy gs://src gs://dst", 0).counts("CopiedToSink", 2).counts("unverified", 0);
    assert_eq!((gcs.count(Operation::CopyObject), gcs.count(Operation::GetObject)), (2, 0));
    gcs.take_requests();
    sandbox.json("copy gs://src gs://dst", 0).counts("FromSourceSkippedBySync", 2);
    assert_eq!(Vec::from_iter(gcs.counts().into_keys()), [Operation::ListObjects]);
    sandbox.run("move gs://src gs://dst", 0);
    assert_eq!((gcs.keys("src").len(), gcs.keys("dst").len()), (0, 2));
}

#[test]
fn damaged_parts_and_a_lost_commit_leave_only_the_right_object() {
    let mut sandbox = Sandbox::new();
    let gcs = add_gcs(&mut sandbox);
    sandbox.write("in/large", noise(LARGE));
    // The first write is the probe of the bucket.
    for fault in [Fault::Delay(Duration::ZERO), Fault::CorruptRequest, Fault::DropAfter] {
        gcs.fail_next(Operation::PutObject, fault);
    }
    gcs.fail_next(Operation::ComposeObject, Fault::DropAfter);
    sandbox.run("copy in gs://dst", 0);
    assert!(Tree::in_bucket(&gcs, "dst") == sandbox.tree("in"));
}

#[test]
fn a_users_own_word_under_the_name_mtime_crosses_every_cloud() {
    let (mut sandbox, s3) = Sandbox::with_fake();
    let gcs = add_gcs(&mut sandbox);
    let azure = FakeCloud::with(Config { azure: Some(Default::default()), ..Config::default() });
    azure.create_bucket("dst");
    sandbox.set("AZURE_STORAGE_CONNECTION_STRING", azure_connection_string(azure.endpoint()));
    let mut object = Object::new("a");
    let metadata = serde_json::json!({"mtime": "word", "goog-reserved-file-mtime": "1600000000"});
    object.gcs.insert("metadata".into(), metadata);
    gcs.put_object("src", "a", object);
    for route in ["gs://src az://dst", "az://dst s3://dst", "s3://dst gs://dst"] {
        sandbox.run(&format!("copy {route}"), 0);
    }
    assert_eq!(s3.get("dst", "a").unwrap().header("x-amz-meta-mtime"), Some("word"));
    assert_eq!(gcs.get("dst", "a").unwrap().gcs["metadata"]["mtime"], "word");
}

#[test]
fn an_unknown_class_is_refused_before_the_run() {
    let mut sandbox = Sandbox::new();
    let gcs = add_gcs(&mut sandbox);
    sandbox.write("from/a", "x");
    sandbox.run("copy from gs://dst --custom-storage-class Cool", 2).warns("NEARLINE");
    sandbox.run("copy from gs://dst --custom-storage-class nearline", 0);
    assert_eq!(gcs.get("dst", "a").unwrap().gcs["storageClass"], "NEARLINE");
}

#[test]
fn a_move_onto_the_same_bucket_under_another_name_is_refused() {
    let mut sandbox = Sandbox::new();
    let gcs = add_gcs(&mut sandbox);
    gcs.put("src", "a", "x");
    for sink in ["google:src", "google:src/backup"] {
        sandbox.run(&format!("move gs://src {sink}"), 2);
    }
    assert_eq!(gcs.keys("src"), ["a"]);
}

#[test]
fn a_server_that_does_not_page_is_asked_once_for_each_prefix() {
    let mut sandbox = Sandbox::new();
    let gcs = add_gcs(&mut sandbox);
    let item = |number| json!({ "name": format!("{number:05}"), "size": "1", "generation": "1" });
    let items: Vec<_> = (0..50_000).map(item).collect();
    let page = json!({ "kind": "storage#objects", "items": items }).to_string();
    gcs.set_hook(move |_, _| Some(Fault::reply(200, page.clone())));
    sandbox.run("size gs://src/", 0).prints("50,000");
    assert_eq!(gcs.count(Operation::ListObjects), 1);
    sandbox.run("size gs://src/ --include-prefixes 0,2,4", 0).prints("30,000");
    assert_eq!(gcs.count(Operation::ListObjects), 4);
}
