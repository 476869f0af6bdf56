//! Threads with runtimes of their own, so that one party's work is never in another's timings.

use std::process::Command;

use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

#[derive(Clone, Copy, PartialEq)]
pub enum Priority {
    Normal,
    /// Gives way to everything else, to stand for a party on another machine.
    Low,
}

pub fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

/// The work starts at once, whether or not its result is awaited.
pub fn apart<T: Send + 'static>(
    priority: Priority,
    work: impl AsyncFnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> {
    let (done, result) = oneshot::channel();
    std::thread::spawn(move || {
        if priority == Priority::Low {
            let thread = std::fs::read_link("/proc/thread-self").unwrap();
            let status = Command::new("chrt").args(["--idle", "--pid", "0"]).args(thread.file_name()).status();
            assert!(status.expect("chrt, of util-linux, is needed").success());
        }
        let _ = done.send(runtime().block_on(work()));
    });
    async { result.await.unwrap() }
}

/// The tasks that `start` spawns go on until the second value is dropped.
pub async fn serve_apart<T: Send + 'static>(
    priority: Priority,
    start: impl AsyncFnOnce() -> T + Send + 'static,
) -> (T, oneshot::Sender<()>) {
    let ((started, server), (keep, dropped)) = (oneshot::channel(), oneshot::channel());
    drop(apart(priority, async || {
        let _ = started.send(start().await);
        let _ = dropped.await;
    }));
    (server.await.unwrap(), keep)
}
