//! A web server that answers as a test tells it to, however wrongly.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Weak};
use std::thread;

use parking_lot::Mutex;

pub struct Site {
    address: SocketAddr,
    visits: Arc<Mutex<Vec<Visit>>>,
}

#[derive(Clone, Debug)]
pub struct Visit {
    /// With the query.
    pub path: String,
    lines: Vec<String>,
}

/// Sent as it is. The connection closes after it.
pub struct Answer {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

impl Site {
    pub fn start(answer: impl Fn(&Visit) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
        let address = listener.local_addr().expect("the listener has an address");
        let (visits, answer) = (Arc::<Mutex<_>>::default(), Arc::new(answer));
        let log = Arc::downgrade(&visits);
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| log.strong_count() > 0) {
                let (log, answer) = (log.clone(), answer.clone());
                thread::spawn(move || serve(&stream, &log, &*answer));
            }
        });
        Self { address, visits }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn visits(&self) -> Vec<Visit> {
        self.visits.lock().clone()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        // Wakes the listening thread, which then finds its log gone.
        self.visits = Arc::default();
        let _ = TcpStream::connect(self.address);
    }
}

fn serve(
    mut stream: &TcpStream,
    log: &Weak<Mutex<Vec<Visit>>>,
    answer: &impl Fn(&Visit) -> Answer,
) -> io::Result<()> {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    let lines: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let Some(path) = lines.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
    let visit = Visit { path: path.to_owned(), lines };
    log.upgrade().inspect(|log| log.lock().push(visit.clone()));
    let Answer { status, headers, body } = answer(&visit);
    let mut head = format!("HTTP/1.1 {status} \r\nconnection: close\r\n");
    head.extend(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
    stream.write_all(&[head.as_bytes(), b"\r\n", &body].concat())
}

impl Visit {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.lines.iter().filter_map(|line| line.split_once(": "));
        headers.find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    /// What a good server answers: `content`, or the range of it that was asked for.
    pub fn range_of(&self, content: &[u8]) -> Answer {
        let span = self.header("range").and_then(|range| {
            let (first, last) = range.strip_prefix("bytes=")?.split_once('-')?;
            first.parse::<usize>().ok().zip(last.parse::<usize>().ok())
        });
        let Some((first, last)) = span else { return Answer::whole(content) };
        let size = content.len();
        match content.get(first..=last) {
            Some(part) => Answer { status: 206, ..Answer::whole(part) }
                .with("content-range", format!("bytes {first}-{last}/{size}")),
            None => Answer::status(416).with("content-range", format!("bytes */{size}")),
        }
    }
}

impl Answer {
    pub fn whole(content: impl AsRef<[u8]>) -> Self {
        let body = content.as_ref().to_vec();
        Self { status: 200, headers: vec![("content-length", body.len().to_string())], body }
    }

    pub fn status(status: u16) -> Self {
        Self { status, ..Self::whole("") }
    }

    pub fn redirect(location: &str) -> Self {
        Self::status(302).with("location", location)
    }

    pub fn with(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn without_length(mut self) -> Self {
        self.headers.retain(|(name, _)| *name != "content-length");
        self
    }

    pub fn cut_after(mut self, len: usize) -> Self {
        self.body.truncate(len);
        self
    }
}
