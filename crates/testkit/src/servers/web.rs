//! A real web server, with ranges and dates: `rclone serve http`.

use std::path::Path;

use tempfile::TempDir;

use super::process::Server;

pub struct FileServer {
    server: Server,
    _logs: TempDir,
}

impl FileServer {
    pub fn of(folder: &Path) -> Self {
        let logs = TempDir::new().expect("a folder can be made");
        let server = Server::start("rclone", logs.path(), None, |command, port| {
            command.args(["serve", "http", "--dir-cache-time=0"]).arg(folder);
            command.arg(format!("--addr=127.0.0.1:{port}"));
            format!("http://127.0.0.1:{port}/")
        });
        Self { server, _logs: logs }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.server.port)
    }
}
