//! Storage classes, keys, grants, tags and archives, between real S3 servers and in the summary.

use sealift_testkit::servers::S3Server;

use crate::harness::Sandbox;

/// The server makes the first copy itself. The second comes from another server.
const ROUTES: [&str; 2] = ["s3://src s3://dst/inside", "far:src s3://dst/through"];

/// The near server and the far one.
fn seeded(start: fn() -> S3Server, arguments: &str) -> (Sandbox, [S3Server; 2]) {
    let ((sandbox, near), far) = (Sandbox::with_server(start()), start());
    sandbox.add_remote(&far.rclone_remote("far"));
    let servers = [near, far];
    servers.iter().for_each(|server| seed(server, arguments));
    (sandbox, servers)
}

/// Puts `small` and a multipart `large` in `src`, with these arguments for boto3.
fn seed(server: &S3Server, arguments: &str) {
    server.boto3(&format!(
        "
        if not s3.list_buckets()['Buckets']: s3.create_bucket(Bucket='src')
        extra = dict(ContentType='text/x-kept', Metadata=dict(city='Oslo'), {arguments})
        s3.put_object(Bucket='src', Key='small', Body=b'small', **extra)
        at = dict(Bucket='src', Key='large')
        at['UploadId'] = s3.create_multipart_upload(**at, **extra)['UploadId']
        send = lambda n: s3.upload_part(**at, PartNumber=n, Body=bytes([n]) * (5 << 20))['ETag']
        parts = [dict(PartNumber=n, ETag=send(n)) for n in (1, 2)]
        s3.complete_multipart_upload(**at, MultipartUpload=dict(Parts=parts))
        "
    ));
}

/// Copies by both routes, and finds nothing left to do without the receipts.
#[track_caller]
fn copy_once(sandbox: &Sandbox, options: &str) {
    for route in ROUTES {
        let command = format!("copy {route} {options}");
        sandbox.json(&command, 0).counts("CopiedToSink", 2);
        sandbox.json(&format!("{command} --dry-run --state none"), 0).counts("FoundFromSource", 0);
    }
}

/// The `claim` is Python, with `at` the copy and `head` its headers.
#[track_caller]
fn assert_of_every_copy(server: &S3Server, claim: &str) {
    server.boto3(&format!(
        "
        for key in 'inside/small', 'inside/large', 'through/small', 'through/large':
            at = dict(Bucket='dst', Key=key)
            head, tags = s3.head_object(**at), s3.get_object_tagging(**at)['TagSet']
            grants = lambda at, s3=s3: s3.get_object_acl(**at)['Grants']
            assert (head['ContentType'], head['Metadata']['city']) == ('text/x-kept', 'Oslo'), head
            assert {claim}, (key, head, tags)
        "
    ));
}

#[test]
#[ignore = "needs MinIO"]
fn keys_tags_and_creation_times_are_kept_on_request_and_a_lost_key_is_counted() {
    let (sandbox, [server, _far]) = seeded(
        S3Server::minio,
        "ServerSideEncryption='aws:kms', SSEKMSKeyId='test-key', Tagging='a%20b=c%2Bd', \
         StorageClass='REDUCED_REDUNDANCY'",
    );
    let [inside, through] = ROUTES.map(|route| format!("copy {route}"));
    sandbox.json(&inside, 0).counts("underDefaultEncryption", 2);
    sandbox.run(&through, 0).prints("2 went from a customer's key to the sink's default");
    let bare = "not tags and not {'SSEKMSKeyId', 'StorageClass'} & set(head)";
    assert_of_every_copy(&server, bare);

    copy_once(&sandbox, "--preserve-metadata kms-key,TAGS,time-created,storage-class");
    assert_of_every_copy(
        &server,
        "tags == [dict(Key='a b', Value='c+d')] and head['SSEKMSKeyId'].endswith('test-key') \
         and head['StorageClass'] == 'REDUCED_REDUNDANCY' \
         and head['Metadata']['btime'].endswith('Z')",
    );

    sandbox.write("in/file", "content");
    let upload = "copy in s3://dst/named --sink-kms-key test-key";
    sandbox.json(upload, 0).counts("CopiedToSink", 1);
    sandbox.json(&format!("{upload} --state none"), 0).counts("CopiedToSink", 0);
    server.boto3("assert 'SSEKMSKeyId' in s3.head_object(Bucket='dst', Key='named/file')");
    sandbox.json("copy in s3://dst/typo --sink-kms-key typo", 1).fails("INVALID_INPUT", 1);
}

#[test]
#[ignore = "needs moto"]
fn classes_and_grants_are_kept_on_request_and_archives_wait_for_their_restore() {
    let (sandbox, [server, _far]) =
        seeded(S3Server::moto, "StorageClass='GLACIER', ACL='public-read'");
    // moto lets parts be copied out of an archive, so only `small` goes inside the store.
    for (route, waiting) in [("s3://src/small s3://dst/inside", 1), (ROUTES[1], 2)] {
        let report = sandbox.json(&format!("move {route}"), 1);
        report
            .counts("waitingForRestore", waiting)
            .counts("DeletedFromSource", 0)
            .fails("ARCHIVED", waiting);
    }
    for source in ["s3://src", "far:src"] {
        let asked = sandbox.run(&format!("copy {source} out --restore-archived=2"), 1);
        asked.prints("2 archived, and waiting for restore").warns("restore has been requested");
    }

    copy_once(&sandbox, "--custom-storage-class standard_ia");
    // moto fails when asked for the ACL of a multipart object that was given none.
    assert_of_every_copy(
        &server,
        "head['StorageClass'] == 'STANDARD_IA' and ('large' in key or 'AllUsers' not in str(grants(at)))",
    );
    copy_once(&sandbox, "--preserve-metadata acl --custom-storage-class ONEZONE_IA");
    assert_of_every_copy(&server, "'AllUsers' in str(grants(at))");
    copy_once(&sandbox, "--preserve-metadata storage-class");
    let classes =
        "print(*(it['StorageClass'] for it in s3.list_objects(Bucket='dst')['Contents']))";
    assert_eq!(server.boto3(classes).trim(), ["GLACIER"; 4].join(" "));
}

#[test]
fn what_a_pair_cannot_carry_is_refused_by_name() {
    let (sandbox, _s3) = Sandbox::with_fake();
    sandbox.write("in/file", "content");
    for (arguments, words) in [
        ("in s3://dst --preserve-metadata acl", "cannot preserve acl: the source"),
        ("s3://src out --preserve-metadata tags", "cannot preserve tags: the sink"),
        ("s3://src s3://dst --preserve-metadata temporary-hold", "cannot preserve temporary-hold"),
        ("in out --custom-storage-class COLD", "leave out --custom-storage-class"),
        ("in s3://dst --sink-kms-key=", "--sink-kms-key is empty"),
        ("s3://src s3://dst --sink-kms-key k --preserve-metadata kms-key", "contradicts"),
        ("in out --preserve-metadata colour", "possible values: storage-class"),
        ("in out --restore-archived=0", "--restore-archived"),
    ] {
        sandbox.run(&format!("copy {arguments}"), 2).warns(words);
    }
    assert!(!sandbox.path("out").exists());
}
