//! Adapters that keep reads large on both sides of TLS.
//!
//! Left alone, rustls reads 4 KiB a system call and hands over 16 KiB a poll.

use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

const MIN_READ: usize = 16 << 10;
const MAX_READ: usize = 256 << 10;

pub(super) type Socket = Box<dyn Duplex>;

pub(super) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// Reads in large pieces. It holds a buffer only while data flows, so idle connections are small.
pub(super) struct ReadAhead {
    inner: TcpStream,
    buffer: Vec<u8>,
    taken: usize,
    next_size: usize,
}

impl ReadAhead {
    pub fn new(inner: TcpStream) -> Self {
        Self { inner, buffer: Vec::new(), taken: 0, next_size: MIN_READ }
    }

    fn poll_refill(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.inner.poll_read_ready(cx))?;
        self.buffer.reserve_exact(self.next_size);
        let len = ready!(pin!(self.inner.read_buf(&mut self.buffer)).poll(cx))?;
        self.next_size = (4 * len).clamp(MIN_READ, MAX_READ);
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for ReadAhead {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        out: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.taken == self.buffer.len() {
            self.buffer.clear();
            self.taken = 0;
            if self.poll_refill(cx)?.is_pending() {
                self.buffer = Vec::new();
                return Poll::Pending;
            }
        }
        let unread = &self.buffer[self.taken..];
        let len = unread.len().min(out.remaining());
        out.put_slice(&unread[..len]);
        self.taken += len;
        Poll::Ready(Ok(()))
    }
}

/// Fills each read with all that has arrived.
pub(super) struct Gathering<T> {
    inner: T,
    /// An error that came after good bytes, which go first.
    deferred: Option<io::Error>,
}

impl<T> Gathering<T> {
    pub fn new(inner: T) -> Self {
        Self { inner, deferred: None }
    }
}

impl<T: Duplex> AsyncRead for Gathering<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        out: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if let Some(error) = self.deferred.take() {
            return Poll::Ready(Err(error));
        }
        let start = out.filled().len();
        while out.remaining() > 0 {
            let before = out.filled().len();
            match Pin::new(&mut self.inner).poll_read(cx, out) {
                Poll::Ready(Ok(())) if out.filled().len() > before => continue,
                outcome if before == start => return outcome,
                Poll::Ready(Err(error)) => self.deferred = Some(error),
                Poll::Ready(Ok(())) | Poll::Pending => {}
            }
            break;
        }
        Poll::Ready(Ok(()))
    }
}

macro_rules! forward_writes {
    () => {
        fn poll_write(
            mut self: Pin<&mut Self>,
            cx: &mut Context<'_>,
            bytes: &[u8],
        ) -> Poll<io::Result<usize>> {
            Pin::new(&mut self.inner).poll_write(cx, bytes)
        }

        fn poll_write_vectored(
            mut self: Pin<&mut Self>,
            cx: &mut Context<'_>,
            slices: &[IoSlice<'_>],
        ) -> Poll<io::Result<usize>> {
            Pin::new(&mut self.inner).poll_write_vectored(cx, slices)
        }

        fn is_write_vectored(&self) -> bool {
            self.inner.is_write_vectored()
        }

        fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
            Pin::new(&mut self.inner).poll_flush(cx)
        }

        fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
            Pin::new(&mut self.inner).poll_shutdown(cx)
        }
    };
}

impl AsyncWrite for ReadAhead {
    forward_writes!();
}

impl<T: Duplex> AsyncWrite for Gathering<T> {
    forward_writes!();
}
