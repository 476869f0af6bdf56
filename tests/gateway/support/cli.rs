//! The binary as a client.

use std::path::Path;
use std::process::Stdio;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::{Answer, BINARY, Org};

/// What a command printed. `answer` has its exit status and its one document.
pub struct Ran {
    pub answer: Answer,
    pub stderr: String,
}

/// Runs the binary with no settings but these.
pub async fn writgate(settings: &[(&str, &str)], words: &[&str], input: &[u8]) -> Ran {
    let mut child = Command::new(BINARY)
        .args(words)
        .env_clear()
        .envs(std::env::vars().filter(|(name, _)| name == "PATH" || name == "WRITGATE_POSTGRES_BIN"))
        .env("HOME", Path::new(BINARY).with_file_name("no-home"))
        .envs(settings.iter().copied())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    // A command that refuses its arguments ends without reading.
    let _ = child.stdin.take().unwrap().write_all(input).await;
    let output = child.wait_with_output().await.unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let (status, body) = (output.status.code().unwrap() as u16, serde_json::from_str(&text).unwrap_or_default());
    Ran {
        answer: Answer { status, headers: Default::default(), body, text },
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

impl Org {
    /// As the agent.
    pub async fn cli(&self, words: &[&str]) -> Answer {
        self.cli_with(words, b"").await
    }

    pub async fn cli_with(&self, words: &[&str], input: &[u8]) -> Answer {
        writgate(&[("WRITGATE_URL", &self.url), ("WRITGATE_KEY", &self.agent)], words, input).await.answer
    }
}
