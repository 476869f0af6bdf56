//! A mail relay that keeps what it is given, and refuses addresses that begin with "gone".

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::{Stack, eventually};

#[derive(Clone)]
pub struct Relay {
    port: u16,
    mails: Arc<Mutex<Vec<Mail>>>,
}

#[derive(Clone, Debug, Default)]
pub struct Mail {
    pub to: String,
    /// With its headers, and its soft line breaks joined.
    pub text: String,
}

impl Mail {
    pub fn link(&self) -> &str {
        self.text.split_whitespace().find(|word| word.starts_with("http://")).unwrap()
    }
}

impl Relay {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), mails: Arc::default() };
        let serving = relay.clone();
        tokio::spawn(async move {
            while let Ok((connection, _)) = listener.accept().await {
                tokio::spawn(serving.clone().converse(connection));
            }
        });
        relay
    }

    pub fn serving(&self, stack: Stack) -> Stack {
        stack
            .with("WRITGATE_SMTP_URL", format!("smtp://127.0.0.1:{}?tls=none", self.port))
            .with("WRITGATE_MAIL_FROM", "writgate@northwind.test")
    }

    pub fn mails(&self) -> Vec<Mail> {
        self.mails.lock().clone()
    }

    pub async fn mail_to(&self, address: &str, words: &str) -> Mail {
        let find = || self.mails().into_iter().find(|mail| mail.to == address && mail.text.contains(words));
        eventually(words, async || find().is_some()).await;
        find().unwrap()
    }

    async fn converse(self, connection: TcpStream) -> std::io::Result<()> {
        let (reading, mut writing) = connection.into_split();
        let (mut lines, mut to) = (BufReader::new(reading).lines(), String::new());
        writing.write_all(b"220 ready\r\n").await?;
        while let Some(line) = lines.next_line().await? {
            if let Some(address) = line.strip_prefix("RCPT TO:<") {
                to = address.trim_end_matches('>').into();
            } else if line == "DATA" {
                writing.write_all(b"354 go on\r\n").await?;
                let mut text = String::new();
                while let Some(line) = lines.next_line().await?.filter(|line| line != ".") {
                    text += &(line + "\n");
                }
                self.mails.lock().push(Mail { to: to.clone(), text: text.replace("=\n", "").replace("=3D", "=") });
            }
            writing.write_all(if to.starts_with("gone") { b"550 no such user\r\n" } else { b"250 ok\r\n" }).await?;
        }
        Ok(())
    }
}
