//! Deleting, in batches and on conditions.

use sealift_core::{Entry, ErrorKind};

use super::client::{Client, replacing};

pub async fn a_batch_has_an_outcome_for_each_key(client: &Client) {
    for name in ["a", "b", "c/d", "kept"] {
        client.create(name, name).await;
    }
    let a = client.entry("a").await;
    let missing = Entry { key: client.key("a/missing"), ..a.clone() };
    let batch = [a, missing, client.entry("b").await, client.entry("c/d").await];
    // The second time stands for a retry after a lost reply.
    for _ in 0..2 {
        assert_eq!(client.delete(&batch).await, [Ok(()); 4]);
        assert_eq!(client.names().await, ["kept".into()]);
    }
}

pub async fn a_changed_object_is_not_deleted(client: &Client) {
    if !client.store.capabilities().conditional_delete {
        return;
    }
    let first = client.create("changed", "100").await;
    client.create("same", "100").await;
    let batch = [client.entry("changed").await, client.entry("same").await];
    client.put(&replacing(client.target("changed"), &first), "900").await.unwrap();
    assert_eq!(client.delete(&batch).await, [Err(ErrorKind::Changed), Ok(())]);
    assert_eq!(client.names().await, ["changed".into()]);
}

pub async fn deleting_a_folder_spares_its_contents(client: &Client) {
    client.create("d/", "").await;
    client.create("d/file", "x").await;
    let batch = [client.entry("d/file").await, client.entry("d/").await];
    let expected = if client.is_tree() { Err(ErrorKind::Changed) } else { Ok(()) };
    assert_eq!(client.delete(&batch[1..]).await, [expected]);
    assert_eq!(client.content("d/file").await, "x");
    assert_eq!(client.delete(&batch).await, [Ok(()); 2]);
    assert!(client.stat("d/").await.is_none());
}
