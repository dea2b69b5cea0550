//! The file system store, on real folders.

mod crashes;
mod links;
mod listing;
#[cfg(target_os = "linux")]
mod permissions;
mod reading;
mod roots;
mod writing;

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sealift_core::{Condition, Entry, ErrorKind, FileAttributes, Metadata, Result, Target};
use sealift_providers::Role;
use sealift_providers::posix::{Calls, PosixStore};
use sealift_testkit::conformance::{self, Client, Quirks};
use tempfile::TempDir;

const BOTH: [Calls; 2] = [Calls::Native, Calls::Portable];

/// A store on an empty folder, which has a sibling `outside`.
struct Fixture {
    client: Client,
    root: PathBuf,
    outside: PathBuf,
    _scratch: TempDir,
}

impl Deref for Fixture {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Fixture {
    fn new() -> Self {
        Self::with(Calls::Native)
    }

    fn with(calls: Calls) -> Self {
        let scratch = TempDir::new().unwrap();
        let [root, outside] = ["root", "outside"].map(|name| scratch.path().join(name));
        [&root, &outside].into_iter().try_for_each(std::fs::create_dir).unwrap();
        let client = Client::new(PosixStore::open_with(&root, Role::Sink, calls).unwrap());
        Self { client, root, outside, _scratch: scratch }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// Writes as another program would.
    fn plant(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    fn target_with(&self, name: &str, file: FileAttributes) -> Target {
        Target { metadata: Metadata { file, ..Metadata::default() }, ..self.target(name) }
    }

    async fn keys(&self) -> Vec<String> {
        self.list_all().await.iter().map(|entry| entry.key.to_string()).collect()
    }
}

fn over(entry: &Entry, target: Target) -> Target {
    Target { condition: Condition::Version(entry.version.clone()), ..target }
}

fn failure<T>(outcome: Result<T>) -> Option<ErrorKind> {
    outcome.err().map(|error| error.kind)
}

/// Every name in a folder, hidden ones too.
fn on_disk(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    names
}

/// Waits until a change gets a new ctime, also where the kernel's clock is coarse.
fn tick() {
    std::thread::sleep(Duration::from_millis(30));
}

async fn conforms(calls: Calls) {
    let fixture = Fixture::with(calls);
    conformance::run(fixture.store.clone(), Quirks::default()).await;
    let mut folders = vec![fixture.root.clone()];
    while let Some(folder) = folders.pop() {
        let names = on_disk(&folder);
        assert!(!names.iter().any(|name| name.starts_with(".sealift")), "{folder:?}: {names:?}");
        folders.extend(names.iter().map(|name| folder.join(name)).filter(|path| path.is_dir()));
    }
}

#[tokio::test]
async fn the_store_conforms() {
    conforms(Calls::Native).await;
}

#[tokio::test]
async fn the_store_conforms_with_portable_calls() {
    conforms(Calls::Portable).await;
}
