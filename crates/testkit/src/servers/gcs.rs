//! gcp-storage-emulator, with Google's Python library as the independent client.

use tempfile::TempDir;

use super::process::Server;
use super::tools::{stdout_of, tool};

/// Defines `gcs`, then runs the script from the first argument.
const PRELUDE: &str = r#"
import sys, textwrap
from google.api_core import exceptions
from google.auth.credentials import AnonymousCredentials
from google.cloud import storage
gcs = storage.Client(project="test", credentials=AnonymousCredentials())
exec(textwrap.dedent(sys.argv[1]))
"#;

/// It checks CRCs, but ignores conditions, paging and the bounds of a listing.
pub struct GcsEmulator {
    _server: Server,
    _folder: TempDir,
    endpoint: String,
}

impl GcsEmulator {
    pub fn start() -> Self {
        let folder = TempDir::new().expect("a scratch folder can be made");
        let server = Server::start("gcp-storage-emulator", folder.path(), None, |command, port| {
            command.args(["start", "-q", "--in-memory", "-H", "127.0.0.1", "--port"]);
            command.arg(port.to_string());
            format!("http://127.0.0.1:{port}/")
        });
        let endpoint = format!("http://127.0.0.1:{}", server.port);
        Self { _server: server, _folder: folder, endpoint }
    }

    /// The value for `STORAGE_EMULATOR_HOST`.
    pub fn endpoint(&self) -> &str {
        &self.endpoint
    }

    #[track_caller]
    pub fn create_bucket(&self, name: &str) {
        google_python(&self.endpoint, &format!("gcs.create_bucket({name:?})"));
    }
}

/// Runs a script in which `gcs` is a client for `endpoint`, and returns what it printed.
#[track_caller]
pub fn google_python(endpoint: &str, script: &str) -> String {
    let mut python = tool("../packages/gcs/bin/python");
    stdout_of(python.env("STORAGE_EMULATOR_HOST", endpoint).args(["-c", PRELUDE, script]))
}
