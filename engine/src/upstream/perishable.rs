//! A request's body that is withheld once the request's deadline has passed.
//!
//! The client hands a request to its connection's task, which writes it a moment later. A process that
//! is frozen in between would write it on waking, before any timer fires. By then its lease may have
//! run out, and a look-up may have taken the write's absence for proof that it failed.

use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use tokio::time::Instant;

pub struct Perishable {
    pub bytes: Bytes,
    pub deadline: Instant,
}

impl Body for Perishable {
    type Data = Bytes;
    type Error = &'static str;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        Poll::Ready(match std::mem::take(&mut self.bytes) {
            bytes if bytes.is_empty() => None,
            _ if Instant::now() > self.deadline => Some(Err("its time was up before it could be written")),
            bytes => Some(Ok(Frame::data(bytes))),
        })
    }

    fn is_end_stream(&self) -> bool {
        self.bytes.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.bytes.len() as u64)
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpListener;
    use std::time::Duration;

    use futures_util::FutureExt;
    use writgate_domain::prepare::Request;
    use writgate_domain::tool::Method;

    use super::super::clients::plain_client;
    use super::super::wire::Wire;
    use super::*;

    #[tokio::test]
    async fn a_process_that_wakes_after_the_deadline_does_not_write_the_request() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url: url::Url = format!("http://{}/", listener.local_addr().unwrap()).parse().unwrap();
        let upstream = std::thread::spawn(move || {
            let (mut connection, mut later) = (listener.accept().unwrap().0, String::new());
            assert!(connection.read(&mut [0; 1024]).unwrap() > 0);
            connection.write_all(b"HTTP/1.1 204 \r\n\r\n").unwrap();
            connection.read_to_string(&mut later).map(|_| later).unwrap()
        });
        let client = plain_client().build().unwrap();
        // Leaves a connection open for the write.
        client.get(url.clone()).send().await.unwrap();
        tokio::task::yield_now().await;

        let (began, timeout) = (Instant::now(), Duration::from_millis(50));
        let request =
            Request { method: Method::Post, url: url.to_string(), headers: <_>::default(), body: "pay".into() };
        let wire = Wire {
            client,
            url,
            credential: <_>::default(),
            began,
            timeout,
            max_response_bytes: 1,
            start_by: None,
            traceparent: None,
            share: None,
        };
        let mut send = Box::pin(wire.carry(&request, None));
        assert!((&mut send).now_or_never().is_none());
        std::thread::sleep(2 * timeout);
        drop(send.await);
        let written = tokio::task::spawn_blocking(|| upstream.join().unwrap()).await.unwrap();
        assert!(!written.contains("pay"), "{written}");
    }
}
