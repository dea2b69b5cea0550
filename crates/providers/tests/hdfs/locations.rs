//! The ways to name a cluster and a root.

use std::fs;
use std::net::TcpListener;

use sealift_core::{ErrorKind, KeyRange, Nesting};
use sealift_providers::Role;
use sealift_testkit::servers::Hadoop;

use crate::{open, try_open};

fn unused_address() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

async fn listing_fails(location: &str, role: Role) -> Option<ErrorKind> {
    let store = try_open(location, role, &[]).await.unwrap();
    store.list(KeyRange::default()).next_page().await.err().map(|error| error.kind)
}

#[tokio::test]
#[ignore = "needs Hadoop"]
async fn hadoops_settings_and_rclones_remotes_lead_to_the_cluster() {
    let (hadoop, home) = (Hadoop::shared(), tempfile::tempdir().unwrap());
    let direct = open(&hadoop.url("/named"), &[]).await;
    direct.create("file", "x").await;

    let conf = hadoop.conf_dir();
    let by_default = open("hdfs:///named/", &[("HADOOP_CONF_DIR", conf.to_str().unwrap())]).await;
    assert_eq!(by_default.store.place().nesting(direct.store.place()), Some(Nesting::Same));

    let down = unused_address();
    let properties = [
        ("dfs.ha.namenodes.prod", "a,b"),
        ("dfs.namenode.rpc-address.prod.a", &down),
        ("dfs.namenode.rpc-address.prod.b", &hadoop.address),
    ]
    .map(|(name, value)| format!("<property><name>{name}</name><value>{value}</value></property>"));
    let site = format!("<configuration>{}</configuration>", properties.concat());
    fs::create_dir_all(home.path().join("etc/hadoop")).unwrap();
    fs::write(home.path().join("etc/hadoop/hdfs-site.xml"), site).unwrap();
    let service =
        open("hdfs://prod/named", &[("HADOOP_HOME", home.path().to_str().unwrap())]).await;

    let nodes = format!("{down},{}", hadoop.address);
    let remote = [("RCLONE_CONFIG_H_TYPE", "hdfs"), ("RCLONE_CONFIG_H_NAMENODE", &nodes)];
    for client in [by_default, service, open("h:named", &remote).await] {
        assert_eq!(client.content("file").await, "x", "{}", client.store.name());
    }
}

#[tokio::test]
#[ignore = "needs Hadoop"]
async fn a_missing_root_is_an_error_for_a_source_and_is_made_for_a_sink() {
    let hadoop = Hadoop::shared();
    let (root, file) = (hadoop.url("/roots/new"), hadoop.url("/roots/new/file"));
    assert_eq!(listing_fails(&root, Role::Source).await, Some(ErrorKind::MissingRoot));
    assert_eq!(listing_fails(&root, Role::Sink).await, None);
    let sink = open(&root, &[]).await;
    sink.store.prepare().await.unwrap();
    assert_eq!(listing_fails(&root, Role::Source).await, None);

    sink.create("file", "x").await;
    assert_eq!(listing_fails(&file, Role::Sink).await, Some(ErrorKind::InvalidInput));
    let (parent, key) = try_open(&file, Role::Source, &[]).await.unwrap().as_object().unwrap();
    assert_eq!(parent.stat(&key).await.unwrap().unwrap().entry.size, 1);
}

#[tokio::test]
async fn a_name_node_that_is_down_is_unreachable() {
    let location = format!("hdfs://{}/data", unused_address());
    assert_eq!(listing_fails(&location, Role::Source).await, Some(ErrorKind::Unreachable));
}

#[tokio::test]
async fn wrong_locations_and_settings_are_refused_by_name() {
    let kerberos =
        [("RCLONE_CONFIG_H_TYPE", "hdfs"), ("RCLONE_CONFIG_H_SERVICE_PRINCIPAL_NAME", "hdfs/node")];
    for (location, env, cause) in [
        ("hdfs:///data", &[][..], "HADOOP_CONF_DIR"),
        ("hdfs:///data", &[("HADOOP_CONF_DIR", "/dev/null")], "is not a folder"),
        ("hdfs://me@node.test/data", &[], "HADOOP_USER_NAME"),
        ("hdfs://node.test:port/data", &[], "invalid port"),
        ("hdfs://node.test/a/../b", &[], ".."),
        ("h:data", &kerberos[..1], "namenode"),
        ("h:data", &kerberos, "service_principal_name"),
    ] {
        let error = try_open(location, Role::Source, env).await.err().unwrap();
        assert_eq!(error.kind, ErrorKind::InvalidInput);
        assert!(error.message.contains(cause), "{location}: {error}");
    }
}
