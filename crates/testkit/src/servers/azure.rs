//! Azurite, Microsoft's emulator of a flat account.

use tempfile::TempDir;

use super::process::Server;
use super::tools::{stdout_of, tool, tool_path};

/// The account and key that Microsoft publishes for emulators.
const ACCOUNT: &str = "devstoreaccount1";
const KEY: &str =
    "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";

const PROGRAM: &str = "../packages/azurite/bin/azurite-blob";

/// Prints a container's SAS with the given permissions.
const SAS: &str = r#"
import base64, hmac, sys, urllib.parse
account, key, container, rights = sys.argv[1:]
query = {"sv": "2021-08-06", "sr": "c", "sp": rights, "se": "2999-01-01T00:00:00Z"}
fields = [rights, "", query["se"], f"/blob/{account}/{container}", "", "", "", query["sv"], "c"]
signed = hmac.digest(base64.b64decode(key), "\n".join(fields + [""] * 7).encode(), "sha256")
print(urllib.parse.urlencode(query | {"sig": base64.b64encode(signed)}), end="")
"#;

/// It checks signatures, SAS rights, digests and conditions.
pub struct Azurite {
    _server: Server,
    _folder: TempDir,
    endpoint: String,
}

impl Azurite {
    pub fn start() -> Self {
        let folder = TempDir::new().expect("a scratch folder can be made");
        let server = Server::start("node", folder.path(), None, |command, port| {
            command.arg(tool_path(PROGRAM));
            command.args(["--disableTelemetry", "--inMemoryPersistence", "--silent"]);
            command.args(["--blobHost", "127.0.0.1", "--blobPort", &port.to_string()]);
            format!("http://127.0.0.1:{port}/")
        });
        let endpoint = format!("http://127.0.0.1:{}", server.port);
        Self { _server: server, _folder: folder, endpoint }
    }

    /// Such as `http://127.0.0.1:40123`.
    pub fn endpoint(&self) -> &str {
        &self.endpoint
    }

    /// The value for `AZURE_STORAGE_CONNECTION_STRING`.
    pub fn connection_string(&self) -> String {
        azure_connection_string(&self.endpoint)
    }

    #[track_caller]
    pub fn create_container(&self, name: &str) {
        stdout_of(self.rclone().args(["mkdir", &format!("azure:{name}")]));
    }

    /// rclone, with the account as the remote `azure:`.
    pub fn rclone(&self) -> std::process::Command {
        let mut rclone = tool("rclone");
        rclone.env("RCLONE_CONFIG_AZURE_TYPE", "azureblob");
        rclone.env("RCLONE_CONFIG_AZURE_CONNECTION_STRING", self.connection_string());
        rclone
    }

    /// A container's URL with a SAS for `rights`, such as `rl`.
    pub fn sas_url(&self, container: &str, rights: &str) -> String {
        let sas = stdout_of(tool("python").args(["-c", SAS, ACCOUNT, KEY, container, rights]));
        format!("{}/{ACCOUNT}/{container}?{sas}", self.endpoint)
    }
}

/// For an emulator or a fake at `endpoint`.
pub fn azure_connection_string(endpoint: &str) -> String {
    format!("AccountName={ACCOUNT};AccountKey={KEY};BlobEndpoint={endpoint}/{ACCOUNT}")
}
