//! The least S3 policies in the manual, enforced by MinIO.

use sealift_fake_cloud::Fault;
use sealift_fake_cloud::Operation::{GetObject, HeadObject, ListObjects};
use sealift_testkit::servers::S3Server;
use serde_json::{Value, json};

use crate::harness::Sandbox;
use crate::tree::{LARGE, Tree, noise};

const READ: &[&str] = &["s3:GetObject"];
const WRITE: &[&str] = &["s3:GetObject", "s3:PutObject", "s3:AbortMultipartUpload"];
const DELETE: &str = "s3:DeleteObject";

/// Adds the remote `name`, which may list these buckets and do only this to their objects.
fn grant(sandbox: &Sandbox, minio: &S3Server, name: &str, rights: &[(&str, &[&str])]) {
    let allow = |actions: &[&str], resource: String| json!({ "Effect": "Allow", "Action": actions, "Resource": format!("arn:aws:s3:::{resource}") });
    let statements = rights.iter().flat_map(|(bucket, actions)| {
        [allow(&["s3:ListBucket"], bucket.to_string()), allow(actions, format!("{bucket}/*"))]
    });
    let policy = json!({ "Version": "2012-10-17", "Statement": Value::from_iter(statements) });
    let keys = minio.boto3(&format!(
        "keys = boto3.client('sts').assume_role(RoleArn='arn:aws:iam::123456789012:role/r',
            RoleSessionName='test', Policy='{policy}')['Credentials']\n\
         print('access_key_id = %(AccessKeyId)s\\nsecret_access_key = %(SecretAccessKey)s\\n'
            'session_token = %(SessionToken)s' % keys)"
    ));
    sandbox.add_remote(&format!("[{name}]\ntype = s3\nendpoint = {}\n{keys}", minio.endpoint()));
}

#[test]
#[ignore = "needs MinIO, boto3 and rclone"]
fn each_command_works_under_its_least_policy() {
    let (sandbox, minio) = Sandbox::with_server(S3Server::minio());
    let tree = Tree::named(&["a", "b/c"]).with("empty", "").with("parts.bin", noise(LARGE));
    sandbox.fill("files", &tree);
    // Leaves an object that has only a multipart ETag to be checked against.
    sandbox.rclone("copy files real:src/data --s3-upload-cutoff 5M --s3-chunk-size 5M");
    grant(&sandbox, &minio, "reader", &[("src", READ)]);
    grant(&sandbox, &minio, "writer", &[("dst", WRITE)]);
    grant(&sandbox, &minio, "pruner", &[("dst", &[WRITE, &[DELETE]].concat())]);
    grant(&sandbox, &minio, "mover", &[("src", &[READ, &[DELETE]].concat()), ("dst", WRITE)]);

    for sink in ["down", "writer:dst/data"] {
        let copy = format!("copy reader:src/data {sink}");
        sandbox.json(&copy, 0).counts("CopiedToSink", 4).counts("unverified", 0);
        sandbox.json(&copy, 0).counts("CopiedToSink", 0);
        let without_receipts = format!("{copy} --state other-state");
        sandbox.json(&without_receipts, 0).counts("CopiedToSink", 0).counts("unprovenSkips", 0);
    }
    assert_eq!(sandbox.tree("down"), tree);
    assert_eq!(sandbox.read_back("real:dst/data"), tree);

    sandbox.json("copy files reader:src/new", 1).fails("ACCESS_DENIED", 4);
    sandbox.rclone("copyto files/a real:dst/data/extra");
    sandbox.json("mirror reader:src/data writer:dst/data", 1).fails("ACCESS_DENIED", 1);
    sandbox.json("mirror reader:src/data pruner:dst/data", 0).counts("DeletedFromSink", 1);
    sandbox.json("move reader:src/data writer:dst/data", 1).counts("DeletedFromSource", 0);
    sandbox.json("move mover:src/data mover:dst/moved", 0).counts("DeletedFromSource", 4);
    assert_eq!(sandbox.read_back("real:dst/moved"), tree);
}

/// MinIO has no right that covers reading and not copying, as AWS has for objects with tags.
#[test]
fn a_refused_server_side_copy_falls_back_to_listing_and_reading() {
    let (sandbox, s3) = Sandbox::with_fake();
    Tree::mixed().put_in(&s3, "src");
    s3.set_hook(|request, _| {
        let reads = matches!(request.operation, ListObjects | HeadObject | GetObject);
        let is_denied =
            request.header("x-amz-copy-source").is_some() || (request.bucket == "src" && !reads);
        is_denied.then(|| Fault::error(403, "AccessDenied"))
    });
    sandbox.run("copy s3://src s3://dst", 0);
    assert_eq!(Tree::in_bucket(&s3, "dst"), Tree::mixed());
    assert!(s3.uploads("dst").is_empty());
}
