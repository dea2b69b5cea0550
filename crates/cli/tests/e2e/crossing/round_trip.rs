//! One awkward tree, handed from each store to the next.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, UNIX_EPOCH};

use sealift_testkit::servers::{S3Server, boto3};

use super::site::Site;
use crate::harness::Sandbox;
use crate::tree::Tree;

const DESCRIPTION: &str = "dict(ContentType='text/html; charset=utf-8', ContentLanguage='de', \
    CacheControl='max-age=60', ContentDisposition='attachment')";
const USER_METADATA: &str = "{'build-id': 'a b', '2fa': 'on', 'plain': 'x'}";

/// The second and third passes, with and without receipts, must write nothing.
#[track_caller]
fn hand_over(sandbox: &Sandbox, source: &str, sink: &str, objects: usize) {
    let copy = format!("copy {source} {sink} --preserve-metadata mode");
    sandbox.json(&copy, 0).counts("CopiedToSink", objects).counts("unverified", 0);
    for again in [copy.clone(), format!("{copy} --state no-receipts")] {
        sandbox.json(&again, 0).counts("CopiedToSink", 0).counts("unprovenSkips", 0);
    }
}

#[test]
#[ignore = "needs MinIO, moto, gcp-storage-emulator, Azurite, Hadoop and their clients"]
fn a_tree_comes_back_whole_through_every_store() {
    let sandbox = Sandbox::new();
    let (minio, moto) = (S3Server::minio(), S3Server::moto());
    let [first_s3, last_s3] = [&minio, &moto].map(|server| server.endpoint().to_owned());
    let sites = [
        Site::s3(&sandbox, "minio", minio),
        Site::gcs_emulator(&sandbox),
        Site::azurite(&sandbox),
        Site::s3(&sandbox, "moto", moto),
        Site::hadoop(&sandbox),
    ];
    let files = Tree::mixed().with("日本語/😀 #1?.txt", "far").with("a%2Fb&c=d", "marks");
    let modified = UNIX_EPOCH + Duration::from_secs(1_500_000_000);
    sandbox.fill("start", &files);
    for name in files.0.keys().map(|name| format!("start/{name}")) {
        sandbox.set_modified(&name, modified);
        fs::set_permissions(sandbox.path(&name), fs::Permissions::from_mode(0o640)).unwrap();
    }

    let trees = sites.each_ref().map(|site| format!("{}/tree", site.direct));
    hand_over(&sandbox, "start", &trees[0], files.0.len());
    let page = "Bucket='data', Key='tree/page'";
    let put =
        format!("s3.put_object({page}, Body=b'<p>', Metadata={USER_METADATA}, **{DESCRIPTION})");
    boto3(&first_s3, &put);
    let all = files.clone().with("page", "<p>");
    for pair in trees.windows(2) {
        hand_over(&sandbox, &pair[0], &pair[1], all.0.len());
    }
    hand_over(&sandbox, &trees[4], "end", all.0.len());

    for site in &sites {
        assert_eq!(site.read_back(&sandbox, "tree"), all, "{}", site.direct);
    }
    assert_eq!(sandbox.tree("end"), all);
    for name in files.0.keys() {
        let file = sandbox.stat(&format!("end/{name}"));
        assert_eq!(
            (file.modified().unwrap(), file.permissions().mode() & 0o7777),
            (modified, 0o640),
            "{name}"
        );
    }
    // File systems hold neither headers nor user metadata, so their trip ends here.
    let check = format!(
        "head = s3.head_object({page})\n\
         assert {DESCRIPTION}.items() <= head.items(), head\n\
         assert {USER_METADATA}.items() <= head['Metadata'].items(), head"
    );
    boto3(&last_s3, &check);
}

#[test]
#[ignore = "needs MinIO, gcp-storage-emulator, Azurite and their clients"]
fn a_missing_bucket_on_either_side_stops_the_run_and_is_not_made() {
    let sandbox = Sandbox::new();
    sandbox.write("files/a", "a");
    fs::create_dir(sandbox.path("nothing")).unwrap();
    let minio = Site::s3(&sandbox, "minio", S3Server::minio());
    for site in [minio, Site::gcs_emulator(&sandbox), Site::azurite(&sandbox)] {
        let missing = site.direct.replace("data", "missing");
        for arguments in [
            format!("copy files {missing}"),
            format!("copy files {missing} --dry-run"),
            format!("move files/a {missing}/under"),
            format!("copy nothing {missing}"),
            format!("mirror {missing} files"),
            format!("mirror {missing}/under files"),
            format!("ls {missing}"),
        ] {
            sandbox.run(&arguments, 2).warns("missing does not exist");
        }
    }
    assert_eq!(sandbox.tree("files"), Tree::named(&["a"]));
}
