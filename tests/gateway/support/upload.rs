//! A request whose body is sent at the test's own pace, or never.

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::Org;

pub struct Upload(BufReader<TcpStream>);

impl Upload {
    /// `route` is a method and a path. Without a length, the body is one endless chunk.
    pub async fn begin(org: &Org, route: &str, token: &str, length: Option<usize>) -> Self {
        let mut stream = TcpStream::connect(org.url.trim_start_matches("http://")).await.unwrap();
        let framing = match length {
            Some(length) => format!("content-length: {length}\r\n\r\n"),
            None => "transfer-encoding: chunked\r\n\r\nffffffff\r\n".into(),
        };
        let head = format!("{route} HTTP/1.1\r\nhost: gateway\r\nauthorization: Bearer {token}\r\n{framing}");
        stream.write_all(head.as_bytes()).await.unwrap();
        Self(BufReader::new(stream))
    }

    /// Sends so many spaces, unless it is answered first.
    pub async fn send(&mut self, bytes: usize) {
        let ((reading, mut writing), spaces) = (self.0.get_mut().split(), vec![b' '; bytes]);
        let (mut reading, mut first) = (reading, [0]);
        tokio::select! {
            _ = writing.write_all(&spaces) => {}
            _ = reading.peek(&mut first) => {}
        }
    }

    pub async fn status(mut self) -> u16 {
        let mut line = String::new();
        self.0.read_line(&mut line).await.unwrap();
        line.split(' ').nth(1).unwrap().parse().unwrap()
    }
}
